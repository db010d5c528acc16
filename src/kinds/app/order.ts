// The Apps of one run need no `dependsOn` for what their manifests say.
import { mapLimited } from '../../base/limit.ts';
import type { Session } from '../../release/session.ts';
import type { AppResource } from '../../spec/app.ts';
import { oncePerRun } from '../package/peers.ts';
import type { References } from '../references.ts';
import { requiredApps } from './checks/neighbours.ts';
import { appChart } from './manifest/chart.ts';
import { findPlatform } from './platform.ts';
import { liveIn, listAppRecords } from './record.ts';
import { dependsOn } from './uninstall.ts';
import { readApp } from './values/prepare.ts';

interface AppPeer {
  resource: AppResource;
  references: References;
}

function appsBeside({ peers = [], namespace }: References): AppPeer[] {
  return peers.flatMap(({ resource, references }) =>
    resource.kind === 'App' && references.namespace === namespace ? { resource, references } : [],
  );
}

/** An App that cannot be read is passed over here, and says why in its own turn. */
async function readPeer({ resource: { spec }, references }: AppPeer, session: Session) {
  try {
    const [platform, chart] = await Promise.all([
      findPlatform(spec.platform, references),
      appChart(spec, references, session),
    ]);
    return platform ? [{ references, reading: readApp({ chart, spec, platform, others: [] }) }] : [];
  } catch {
    return [];
  }
}

/** The Platform of the run, and the Apps that this one needs. */
export async function neededFirst(
  { metadata, spec }: AppResource,
  references: References,
  session: Session,
): Promise<References[]> {
  const { peers = [], namespace } = references;
  // A Platform may wait for the App that brings its database server, which then reads it from the run's files.
  const stored = peers.flatMap(({ resource, references: peer }) => {
    const isOwn =
      resource.kind === 'Platform' && resource.metadata.name === spec.platform && peer.namespace === namespace;
    return isOwn &&
      !resource.spec.dependsOn.some((name) => [metadata.name, `${namespace}/${metadata.name}`].includes(name))
      ? peer
      : [];
  });
  const apps = appsBeside(references);
  if (apps.length < 2) return stored;
  const all = await oncePerRun(references, `apps ${namespace}`, async () =>
    (await mapLimited(apps, 8, (peer) => readPeer(peer, session))).flat(),
  );
  const own = all.find((peer) => peer.references === references);
  if (!own) return stored;
  const { manifest, identity, isClusterWide } = own.reading;
  const names = [
    ...requiredApps(own.reading),
    ...manifest.dependencies.filter(({ type }) => type === 'middleware'),
  ].map(({ name }) => name);
  const needed = all.filter((peer) => {
    const { identity: theirs, isClusterWide: servesAll } = peer.reading;
    // Of two administrators, the first gets the server.
    if (theirs.name === identity.name) return servesAll && (!isClusterWide || all.indexOf(peer) < all.indexOf(own));
    return (
      (names.includes(theirs.name) || names.includes(theirs.rawName)) && (servesAll || theirs.owner === identity.owner)
    );
  });
  return [...stored, ...needed.map((peer) => peer.references)];
}

/** The Apps of the run that this one needs, by their records. */
export async function removedAfter(
  { metadata }: AppResource,
  references: References,
  session: Session,
  signal: AbortSignal | undefined,
): Promise<References[]> {
  const apps = appsBeside(references);
  if (apps.length < 2) return [];
  const { namespace } = references;
  const installed = await oncePerRun(references, `app records ${namespace}`, async () => {
    const records = await listAppRecords(session.kube, namespace, signal);
    return new Map(records.map((record) => [record.manager.name, liveIn(record)[0]]));
  });
  const own = installed.get(metadata.name);
  return apps.flatMap((peer) => {
    const theirs = installed.get(peer.resource.metadata.name);
    return own && theirs && theirs !== own && dependsOn(own, theirs) ? peer.references : [];
  });
}

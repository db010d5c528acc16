// What Davit has written for Flux so far.
import { DavitError } from '../../../base/error.ts';
import { mapsAt, textAt, valueAt } from '../../../base/json.ts';
import { describeRef, refOf } from '../../../kube/refs.ts';
import type { Discovery, KubeObject, ObjectRef } from '../../../kube/types.ts';
import { checkClaim } from '../../../release/rollout/manager.ts';
import type { Run } from '../../../release/run.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../../release/types.ts';
import { apiGroup } from '../../../spec/fields.ts';
import { fingerprint } from '../placement.ts';
import type { FluxRunner } from '../types.ts';
import { sourceGroup, sourceKinds } from './source.ts';

export const partOfLabel = `${apiGroup}/helm-release`;
export const managerAnnotation = `${apiGroup}/manager`;
/** Of the spec as the server stored it, so that an edit shows without the chart or the values. */
export const specAnnotation = `${apiGroup}/spec`;

export interface Written {
  discovery: Discovery;
  ref: ObjectRef;
  helmRelease: KubeObject | undefined;
  /** Its sources and Secrets of values, those that it no longer names included. */
  parts: KubeObject[];
}

/** Named after the release, since Flux uninstalls the old release when a HelmRelease is pointed at another. */
function helmReleaseName(release: ReleaseRef, { namespace }: FluxRunner): string {
  if (release.namespace === namespace) return release.name;
  return `${release.name.slice(0, 42).replace(/\.$/, '')}-${fingerprint(releaseKey(release))}`;
}

export function notServed(kind: string): DavitError {
  return new DavitError('kind-not-served', `\`runner: flux\` needs Flux, and the cluster does not serve its ${kind}`, {
    hint: 'Install Flux, or use another runner.',
  });
}

/** Undefined if the cluster has no Flux. */
export async function readWritten(run: Run, runner: FluxRunner): Promise<Written | undefined> {
  const served = (discovery: Discovery) => discovery.findPreferred('helm.toolkit.fluxcd.io', 'HelmRelease');
  const known = await run.kube.discover(run.call);
  // A dependency may have installed Flux a moment ago.
  const discovery = served(known) ? known : await run.kube.discover({ ...run.call, refresh: true });
  const apiVersion = served(discovery)?.apiVersion;
  if (!apiVersion) return undefined;
  const { namespace } = runner;
  const ref = { apiVersion, kind: 'HelmRelease', namespace, name: helmReleaseName(run.release, runner) };
  const types = [
    { apiVersion: 'v1', kind: 'Secret' },
    ...sourceKinds.flatMap((kind) => discovery.findPreferred(sourceGroup, kind) ?? []),
  ];
  const labelSelector = `${partOfLabel}=${ref.name}`;
  const [helmRelease, lists] = await Promise.all([
    run.kube.get(ref, run.call),
    Promise.all(
      types.map(({ apiVersion, kind }) => run.kube.list({ apiVersion, kind, namespace, labelSelector }, run.call)),
    ),
  ]);
  return { discovery, ref, helmRelease, parts: lists.flatMap(({ items }) => items) };
}

export function managerOf({ metadata }: KubeObject): Manager | undefined {
  const [via, apiVersion = '', kind = '', name] = metadata.annotations?.[managerAnnotation]?.split(' ') ?? [];
  if (!name || (via !== 'controller' && via !== 'command')) return undefined;
  return { apiVersion, kind, namespace: metadata.namespace ?? '', name, via };
}

export function formatManager({ via, apiVersion, kind, name }: Manager): string {
  return `${via} ${apiVersion} ${kind} ${name}`;
}

/** The manager to record. Throws if the HelmRelease is someone else's. */
export async function checkWriter(run: Run, helmRelease: KubeObject | undefined): Promise<Manager | undefined> {
  const theirs = helmRelease && managerOf(helmRelease);
  if (helmRelease && !theirs && !run.options.takeOwnership) {
    throw new DavitError('owned-elsewhere', `the ${describeRef(refOf(helmRelease))} was not written by Davit`, {
      hint: 'Take it over with takeOwnership: true, once nothing else writes it.',
    });
  }
  return checkClaim(run, theirs);
}

/** The source and the Secret that a HelmRelease names, each as `Kind/name`. */
export function partsNamedBy(helmRelease: KubeObject): string[] {
  const source = valueAt(helmRelease, 'spec', 'chartRef') ?? valueAt(helmRelease, 'spec', 'chart', 'spec', 'sourceRef');
  return [source, ...mapsAt(helmRelease, 'spec', 'valuesFrom')].map(
    (ref) => `${textAt(ref, 'kind')}/${textAt(ref, 'name')}`,
  );
}

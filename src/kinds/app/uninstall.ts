import { DavitError } from '../../base/error.ts';
import { isKindNotServed } from '../../kube/errors.ts';
import { describeRef, kindOf, objectKey } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { holdsData } from '../../release/objects/kept-data.ts';
import { releaseOf } from '../../release/objects/targets.ts';
import { releaseKey } from '../../release/types.ts';
import { uninstallRelease } from '../../release/uninstall.ts';
import { listWords } from '../../spec/fields.ts';
import { headOf } from '../locked-secret.ts';
import { clusterKind } from './brakes.ts';
import { deleteFolders } from './folders.ts';
import { ownerNamespaces } from './names.ts';
import { deleteNamespace, ensureBindings, isAbsent, leaveNamespace, readNamespace } from './namespaces.ts';
import { isConfined } from './nodes.ts';
import { removeProvision } from './provisions.ts';
import {
  type AppRecord,
  type Installation,
  isEmpty,
  joinParts,
  latestOf,
  liveIn,
  type Parts,
  type PlacedRelease,
  partsWithout,
} from './record.ts';
import type { AppRun } from './run.ts';
import { applyBrakes } from './stop.ts';
import { undoAndTell, workOn } from './undo.ts';

export interface Removal {
  deleteData: boolean;
  deleteShared: boolean;
}

/** KubeBlocks deletes a Cluster's volumes with it, so for its data to stay it is stopped instead. Gives their keys. */
async function parkClusters(app: AppRun, release: PlacedRelease): Promise<Set<string>> {
  const isCluster = (object: KubeObject): boolean => kindOf(object) === clusterKind;
  const stop = app.record.stop ?? { reason: 'asked', held: [] };
  await applyBrakes(app, stop, [release], isCluster);
  return new Set(stop.held.flatMap(({ ref }) => (kindOf(ref) === clusterKind ? objectKey(ref) : [])));
}

/** Gives true if another resource has taken the release over, which leaves it alone. */
async function removeRelease(app: AppRun, release: PlacedRelease, deleteData: boolean): Promise<boolean> {
  const { kept } = app.record;
  const head = await headOf(app.session, release);
  const isOthers = head?.state.manager && objectKey(head.state.manager) !== objectKey(app.record.manager);
  if (!head || isOthers) return head !== undefined;
  const spare = deleteData || release.role === 'companion' ? undefined : await parkClusters(app, release);
  const { objects } = await workOn(app, release, (session, options) =>
    uninstallRelease(session, release, { ...options, deleteData, spare, wait: true, ignoreNotFound: true }),
  );
  for (const change of objects) {
    const { ref, reason = '' } = change;
    if (spare?.has(objectKey(ref))) change.reason = 'it holds data, and is stopped';
    const isData = holdsData(ref) || spare?.has(objectKey(ref)) || reason.includes('data');
    const isListed = kept.objects.some((other) => objectKey(other) === objectKey(ref));
    if (change.change === 'kept' && isData && ref.namespace && !deleteData && !isListed) kept.objects.push(ref);
  }
  return false;
}

async function removeParts(app: AppRun, parts: Parts, deleteData: boolean): Promise<void> {
  const { record } = app;
  if (isConfined(app.request, record) && parts.releases.length > 0) await ensureBindings(app, parts.namespaces);
  let taken: PlacedRelease | undefined;
  for (const release of parts.releases.toReversed())
    if (await removeRelease(app, release, deleteData && !taken)) taken = release;
  for (const provision of parts.provisions) {
    // Accounts and ports go by the app's name and owner. Only a login client is one App's own.
    if (taken && provision.type !== 'oidc') {
      app.notes.push(`Kept: ${provision.title}, which the release ${releaseKey(taken)} uses`);
      continue;
    }
    const left = await removeProvision(app, provision, deleteData);
    app.notes.push(...left.map((part) => `Kept: ${part}`));
  }
  for (const { name } of parts.namespaces) await leaveNamespace(app, name);
  record.kept.namespaces = [...new Set([...record.kept.namespaces, ...parts.namespaces.map(({ name }) => name)])];
}

/** Removes what the installation that stands no longer has. Its data stays. */
export async function removeDropped(app: AppRun): Promise<void> {
  const { record } = app;
  if (!record.dropped) return;
  await app.save();
  await removeParts(app, record.dropped, false);
  record.dropped = undefined;
}

/** What an uninstall takes. A shared server stays for the other owners, unless it is the whole app or is asked for. */
export function leavingParts(record: AppRecord, { deleteShared }: Removal): Parts {
  const all = joinParts(record.current, record.attempt?.touched, record.former, record.dropped);
  if (deleteShared || latestOf(record)?.identity.releases.every(({ shared }) => shared)) return all;
  const isOwn = ({ shared }: { shared: boolean }): boolean => !shared;
  return {
    releases: all.releases.filter(isOwn),
    namespaces: all.namespaces.filter(isOwn),
    provisions: all.provisions.filter(isOwn),
  };
}

/** Whether `user` cannot do without these parts of `used`. */
export function dependsOn(user: Installation, used: Installation, leaving: Parts = used): boolean {
  const keys = new Set(leaving.releases.map(releaseKey));
  if (user.identity.releases.some((release) => release.shared && keys.has(releaseKey(release)))) return true;
  const { name, owner, releases } = used.identity;
  const staysShared = releases.some((release) => release.shared && !keys.has(releaseKey(release)));
  if (keys.size === 0 || (staysShared && user.identity.owner !== owner)) return false;
  const isServer = used.manifest.type === 'middleware';
  return (
    user.chart.needs.some((need) => need.name === name && need.owner === owner) ||
    (isServer && user.manifest.dependencies.some((need) => need.type === 'middleware' && need.name === name))
  );
}

export function refuseIfNeeded(record: AppRecord, records: readonly AppRecord[], leaving: Parts): void {
  const used = record.current ?? record.former;
  if (!used) return;
  const users = records.filter(
    (other) =>
      other.manager.name !== record.manager.name && liveIn(other).some((user) => dependsOn(user, used, leaving)),
  );
  if (users.length === 0) return;
  const names = listWords(
    users.map(({ manager }) => manager.name),
    'and',
  );
  throw new DavitError(
    'in-use',
    `${used.identity.name} is still needed by the ${users.length > 1 ? 'Apps' : 'App'} ${names}`,
    {
      hint: `Uninstall ${users.length > 1 ? 'those' : 'that'} first.`,
    },
  );
}

/** What runs on the app's data now. An App of another namespace, or Helm, shows only by its release. */
async function heirOf(app: AppRun, former: Installation, others: readonly Installation[]): Promise<string | undefined> {
  const { name, owner } = former.identity;
  if (others.some(({ identity }) => identity.name === name && identity.owner === owner)) return 'another App';
  const known = new Set([former, ...others].flatMap(({ releases }) => releases.map(releaseKey)));
  for (const release of former.chart.releases) {
    if (known.has(releaseKey(release)) || isAbsent(await readNamespace(app, release.namespace))) continue;
    const head = await headOf(app.session, release);
    if (head && head.status !== 'uninstalled') return `the release ${releaseKey(release)}`;
  }
  return undefined;
}

/** Deletes the data that this and earlier uninstalls have kept, unless another App has taken it up. */
async function purge(app: AppRun, former: Installation): Promise<void> {
  const { record, session } = app;
  const { kept } = record;
  const others = (await app.others()).flatMap(liveIn);
  const heir = await heirOf(app, former, others);
  if (heir) return void app.notes.push(`Kept: its data, which ${heir} uses`);
  for (const provision of kept.provisions) await removeProvision(app, provision, true);
  // A shared server has the same folders as its administrator's client.
  if (isEmpty(former)) await deleteFolders(app, former);
  // Another administrator may run the server by now, on claims that name no release.
  const inUse = new Set(others.flatMap(({ namespaces }) => namespaces.map(({ name }) => name)));
  for (const common of ownerNamespaces(former.identity.owner)) inUse.delete(common);
  for (const ref of kept.objects.filter(({ namespace = '' }) => !inUse.has(namespace))) {
    // Another release may have adopted it since.
    const live = await session
      .read(ref)
      .catch((error: unknown) => (isKindNotServed(error) ? undefined : Promise.reject(error)));
    const release = live && releaseOf(live);
    if (release && (await headOf(session, release)))
      app.notes.push(`Kept: ${describeRef(ref)}, which ${releaseKey(release)} uses`);
    else if (live) await session.kube.delete(ref, { signal: app.signal, uid: live.metadata.uid });
  }
  for (const namespace of kept.namespaces) {
    const reason = record.madeNamespaces.includes(namespace)
      ? await deleteNamespace(app, namespace)
      : 'it was there before the app';
    if (reason) app.notes.push(`Kept: the namespace ${namespace}, since ${reason}`);
  }
  record.madeNamespaces = record.madeNamespaces.filter((made) => !kept.namespaces.includes(made));
  record.kept = { namespaces: [], provisions: [], objects: [] };
  record.stop = undefined;
  if (isEmpty(former)) record.former = undefined;
}

export async function uninstallApp(app: AppRun, removal: Removal): Promise<void> {
  const { record } = app;
  if (!app.wasRecorded) return;
  refuseIfNeeded(record, await app.others(), leavingParts(record, removal));
  if (record.attempt && !record.current) app.notes.push(await undoAndTell(app, 'it was uninstalled before it ran'));
  const latest = latestOf(record);
  if (!latest) return;
  const leaving = leavingParts(record, removal);
  const staying = partsWithout(joinParts(record.current, record.attempt?.touched, record.former), leaving);
  if (!isEmpty(leaving) || removal.deleteData) {
    record.state = 'uninstalling';
    await app.save();
  }
  await removeParts(app, leaving, removal.deleteData);
  const former = { ...latest, ...staying };
  const held = record.stop?.held.filter(({ ref }) => kindOf(ref) === clusterKind) ?? [];
  Object.assign(record, {
    current: undefined,
    previous: undefined,
    attempt: undefined,
    dropped: undefined,
    message: undefined,
    former,
    stop: held.length > 0 ? { reason: 'asked', held } : undefined,
    madeNamespaces: [...new Set([...record.madeNamespaces, ...(record.attempt?.created.namespaces ?? [])])],
  } satisfies Partial<AppRecord>);
  if (removal.deleteData) {
    await app.save();
    await purge(app, former);
  }
  record.state = 'uninstalled';
  const { name, namespace } = app.ref;
  const again = `davit app uninstall ${name} -n ${namespace}`;
  const servers = staying.releases.filter(({ role }) => role === 'chart').map(releaseKey);
  if (servers.length > 0)
    app.notes.push(`The shared ${listWords(servers, 'and')} goes on running. To remove it: ${again} --shared`);
  if (record.kept.namespaces.length === 0) return;
  const what = listWords(record.kept.namespaces, 'and');
  app.notes.push(
    `Kept: the namespace ${what}, the app's folders and its passwords, for a reinstall. To delete them: ${again} --delete-data`,
  );
}

import { setTimeout as sleep } from 'node:timers/promises';
import { mapLimited } from '../../base/limit.ts';
import { hasStatus } from '../../kube/errors.ts';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject, ObjectRef } from '../../kube/types.ts';
import { isEqual } from '../../release/objects/compare.ts';
import { recordType } from '../../release/records/secret.ts';
import { createNamespace } from '../../release/rollout/namespace.ts';
import { releaseKey } from '../../release/types.ts';
import { sha256 } from '../../source/digest.ts';
import { valueAt } from '../../base/json.ts';
import { confinedUser, confiningBinding } from './confine.ts';
import { awaitGone } from '../../release/objects/delete.ts';
import { asUserOf } from './nodes.ts';
import { liveIn, type PlacedNamespace } from './record.ts';
import type { AppRun } from './run.ts';

/** The API server's authorizer learns of a new binding through a watch of its own. */
const authorizerLag = { pauseMs: 25, looks: 400 };

const namespaceRef = (name: string): ObjectRef => ({ apiVersion: 'v1', kind: 'Namespace', name });

/** Whoever has rights in some namespaces only gets `unseen`, and works in those that exist. */
export function readNamespace({ session }: AppRun, name: string): Promise<KubeObject | 'unseen' | undefined> {
  return session
    .read(namespaceRef(name))
    .catch((error: unknown) => (hasStatus(error, 403) ? 'unseen' : Promise.reject(error)));
}

export function isAbsent(namespace: KubeObject | 'unseen' | undefined): boolean {
  return namespace !== 'unseen' && (!namespace || namespace.metadata.deletionTimestamp !== undefined);
}

/** Apps may share a namespace, so each owns its labels as a field manager of its own. */
async function setLabels(app: AppRun, live: KubeObject, labels: Record<string, string>): Promise<void> {
  const { name, uid, managedFields = [], labels: now = {} } = live.metadata;
  const fieldManager = `davit-app-${sha256(releaseKey(app.ref)).slice(0, 16)}`;
  const entry = managedFields.find(({ manager }) => manager === fieldManager);
  const owned = Object.keys(valueAt(entry?.fieldsV1, 'f:metadata', 'f:labels') ?? {}).map((key) => key.slice(2));
  if (isEqual(Object.fromEntries(owned.map((key) => [key, now[key]])), labels)) return;
  const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, uid, labels } };
  await app.session.kube.apply(object, { signal: app.signal, fieldManager, force: true }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    if (Object.keys(labels).length > 0) app.warn(lacksLabels(name, labels));
  });
}

function lacksLabels(name: string, labels: Record<string, string>): string {
  const words = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return `the App may not label its namespace, by which other apps admit it: kubectl label namespace ${name} ${words.join(' ')}`;
}

/** Makes the write as a dry run, for the checks. */
export async function checkBinding(app: AppRun, name: string): Promise<void> {
  await app.session.kube.apply(confiningBinding(app.ref, name), { signal: app.signal, dryRun: true, force: true });
}

async function bind(app: AppRun, name: string): Promise<void> {
  const { session, signal } = app;
  const binding = confiningBinding(app.ref, name);
  if (await session.read(refOf(binding))) return;
  await session.kube.apply(binding, { signal, force: true, fieldManager: 'davit' });
  await asUserOf(app, { user: confinedUser(app.ref) }, async ({ kube }) => {
    for (let look = 1; ; look++) {
      try {
        return await kube.get({ apiVersion: 'v1', kind: 'Secret', namespace: name, name: 'davit' }, { signal });
      } catch (error) {
        if (!hasStatus(error, 403) || look === authorizerLag.looks) throw error;
      }
      await sleep(authorizerLag.pauseMs, undefined, { signal });
    }
  });
}

/** Gives the confined account its rights in those of the namespaces that exist. */
export async function ensureBindings(app: AppRun, namespaces: readonly PlacedNamespace[]): Promise<void> {
  await mapLimited(namespaces, 8, async ({ name }) => isAbsent(await readNamespace(app, name)) || bind(app, name));
}

/** Creates and labels the namespaces. One that is being deleted is waited out first. */
export async function ensureNamespaces(app: AppRun, namespaces: readonly PlacedNamespace[]): Promise<void> {
  const { session } = app;
  await mapLimited(namespaces, 8, async ({ name, labels }) => {
    let live = await readNamespace(app, name);
    if (live === 'unseen') return;
    if (live?.metadata.deletionTimestamp) {
      const leaving = live;
      await app.perform((run) => awaitGone(run, [leaving]));
    }
    if (isAbsent(live)) {
      app.signal.throwIfAborted();
      await createNamespace({ session, release: { name, namespace: name } });
      live = await session.kube.get(namespaceRef(name), { signal: app.signal });
    }
    if (live) await setLabels(app, live, labels);
  });
}

/** Takes the App's labels and its account's rights off a namespace that stays. */
export async function leaveNamespace(app: AppRun, name: string): Promise<void> {
  const live = await readNamespace(app, name);
  if (isAbsent(live)) return;
  if (typeof live === 'object') await setLabels(app, live, {});
  if (app.record.manager.via !== 'controller') return;
  const binding = await app.session.read(refOf(confiningBinding(app.ref, name)));
  if (binding) await app.session.kube.delete(refOf(binding), { signal: app.signal });
}

/** Why deleting a namespace would take something of someone else's along, if it would. */
async function whyNeeded(app: AppRun, name: string): Promise<string | undefined> {
  if (name === app.ref.namespace) return 'the App itself is in it';
  const user = (await app.others()).find(
    (other) =>
      other.kept.namespaces.includes(name) ||
      liveIn(other).some(({ namespaces }) => namespaces.some((one) => one.name === name)),
  );
  if (user) return `the App ${user.manager.name} uses it`;
  const selection = {
    apiVersion: 'v1',
    kind: 'Secret',
    namespace: name,
    fieldSelector: `type=${recordType}`,
    metadataOnly: true,
  };
  const { items } = await app.session.kube.list(selection, { signal: app.signal });
  const release = items[0]?.metadata.labels?.name;
  return release && `the release ${release} is in it`;
}

/** Deletes a namespace with all that is in it. Gives the reason if it has to stay. */
export async function deleteNamespace(app: AppRun, name: string): Promise<string | undefined> {
  const live = await readNamespace(app, name);
  if (isAbsent(live)) return undefined;
  const reason = live === 'unseen' ? 'the App may not delete namespaces' : await whyNeeded(app, name);
  if (reason) return reason;
  await app.session.kube.delete(namespaceRef(name), { signal: app.signal });
  return undefined;
}

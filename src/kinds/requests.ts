// What a user can ask of the controller that keeps a resource, and how its answer is read.
import { formatDuration } from '../base/duration.ts';
import { DavitError } from '../base/error.ts';
import { mapsAt, textAt, valueAt } from '../base/json.ts';
import { didYouMean, suggest } from '../base/suggest.ts';
import { hasStatus } from '../kube/errors.ts';
import { describeRef, refOf } from '../kube/refs.ts';
import type { Kube, KubeObject, ObjectRef } from '../kube/types.ts';
import { selectOne } from '../release/cluster/shared-watches.ts';
import { apiVersion, listWords, reconcileAnnotation } from '../spec/fields.ts';
import { resourceKinds } from '../spec/kinds.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export type Request = 'suspend' | 'resume' | 'reconcile';
/** For an Addon. */
export type Switch = 'enable' | 'disable';

/** The resource that `name` or `kind/name` means in the client's namespace. */
export async function findResource(kube: Kube, word: string, signal: AbortSignal): Promise<KubeObject> {
  const [name = '', kindWord] = word.split(/\/(.*)/, 2).reverse();
  const kinds = resourceKinds.filter(({ kind, plural }) =>
    [kind.toLowerCase(), plural, undefined].includes(kindWord?.toLowerCase()),
  );
  const kindNames = listWords(
    (kinds.length > 0 ? kinds : resourceKinds).map(({ kind }) => kind),
    'or',
  );
  if (kinds.length === 0) {
    const meant = suggest(
      kindWord ?? '',
      resourceKinds.map(({ kind }) => kind.toLowerCase()),
    );
    const hint = meant && `Did you mean ${meant}/${name}?`;
    throw new DavitError('usage', `the kind in ${word} must be ${kindNames}`, { hint });
  }
  const discovery = await kube.discover({ signal });
  const served = kinds.filter(({ kind }) => discovery.find(apiVersion, kind));
  const { namespace } = kube;
  const read = ({ kind }: { kind: string }): Promise<KubeObject | undefined> =>
    kube.get({ apiVersion, kind, namespace, name }, { signal }).catch((error: unknown) => {
      // Rights on one kind are enough to name its resources.
      if (served.length > 1 && hasStatus(error, 403)) refusals.push(error);
      else throw error;
      return undefined;
    });
  const refusals: unknown[] = [];
  const [found, other] = (await Promise.all(served.map(read))).filter((object) => object !== undefined);
  if (found && other) {
    throw new DavitError(
      'usage',
      `${namespace}/${name} names resources of two kinds, ${found.kind} and ${other.kind}`,
      {
        hint: `Write it as ${found.kind.toLowerCase()}/${name}.`,
      },
    );
  }
  if (found) return found;
  if (refusals.length > 0) throw refusals[0];
  const lists = await Promise.allSettled(
    served.map(({ kind }) => kube.list({ apiVersion, kind, namespace, metadataOnly: true }, { signal })),
  );
  const names = lists.flatMap((list) =>
    list.status === 'fulfilled' ? list.value.items.map(({ metadata }) => metadata.name) : [],
  );
  throw new DavitError('resource-not-found', `there is no ${kindNames} named ${name} in the namespace ${namespace}`, {
    hint:
      didYouMean(name, names) ??
      'This command is for the resources of a controller, which `kubectl get davit --all-namespaces` lists.',
  });
}

export function conditionsIn(resource: KubeObject): Condition[] {
  return mapsAt(resource, 'status', 'conditions') as unknown as Condition[];
}

/** The merge patch that makes a request. */
function patchFor(resource: KubeObject, request: Request | Switch): object {
  if (request === 'enable' || request === 'disable') return { spec: { enabled: request === 'enable' } };
  if (request !== 'reconcile') return { spec: { suspend: request === 'suspend' } };
  if (valueAt(resource, 'spec', 'suspend') === true)
    throw new DavitError('suspended', `${describeRef(refOf(resource))} is suspended`, {
      hint: '`davit resume` also reconciles it.',
    });
  return { metadata: { annotations: { [reconcileAnnotation]: new Date().toISOString() } } };
}

/** Gives the resource as it is afterwards. */
export function sendRequest(
  kube: Kube,
  resource: KubeObject,
  request: Request | Switch,
  signal: AbortSignal,
  dryRun = false,
): Promise<KubeObject> {
  return kube.patch(refOf(resource), 'merge', patchFor(resource, request), { signal, dryRun, fieldManager: 'davit' });
}

/** The `Ready` condition, once a controller has handled `sent` and is no longer at work on it. */
function verdictOn(sent: KubeObject, now: KubeObject): Condition | undefined {
  const observedGeneration = Number(valueAt(now, 'status', 'observedGeneration') ?? 0);
  const lastHandledReconcileAt = textAt(now, 'status', 'lastHandledReconcileAt') ?? '';
  const conditions = conditionsIn(now);
  const asked = sent.metadata.annotations?.[reconcileAnnotation];
  const latest = now.metadata.annotations?.[reconcileAnnotation];
  if (
    observedGeneration < (sent.metadata.generation ?? 0) ||
    (asked && ![asked, latest].includes(lastHandledReconcileAt))
  )
    return undefined;
  const isWorking = conditions.some(({ type, reason }) => type === 'Reconciling' && reason !== 'Retrying');
  return isWorking ? undefined : conditions.find(({ type }) => type === 'Ready');
}

/** Follows a resource until it is gone, or `isDone`. Gives it as it then is. */
async function follow(
  kube: Kube,
  sent: KubeObject,
  isDone: (now: KubeObject) => boolean,
  { timeoutMs, signal, onChange }: { timeoutMs: number; signal: AbortSignal; onChange?: (now: KubeObject) => void },
): Promise<KubeObject | undefined> {
  const ref: ObjectRef = refOf(sent);
  const done = new AbortController();
  const timer = setTimeout(() => done.abort(), Math.min(timeoutMs, 2 ** 31 - 1));
  let last: KubeObject | undefined = sent;
  const see = (object: KubeObject | undefined): void => {
    last = object?.metadata.uid === sent.metadata.uid ? object : undefined;
    if (!last || isDone(last)) done.abort();
    else onChange?.(last);
  };
  try {
    await kube.watch(selectOne(ref), {
      signal: AbortSignal.any([signal, done.signal]),
      onList: ([object]) => see(object),
      onEvent: ({ type, object }) => see(type === 'deleted' ? undefined : object),
    });
  } finally {
    clearTimeout(timer);
  }
  signal.throwIfAborted();
  if (!last || isDone(last)) return last;
  const working = conditionsIn(last).find(({ type }) => type === 'Reconciling');
  throw new DavitError('timeout', `timed out after ${formatDuration(timeoutMs)} waiting for ${describeRef(ref)}`, {
    hint: working?.message ?? 'Check that a controller is running for its namespace and shard.',
  });
}

export async function awaitVerdict(
  kube: Kube,
  sent: KubeObject,
  timeoutMs: number,
  signal: AbortSignal,
  onChange?: (now: KubeObject) => void,
): Promise<Condition> {
  const last = await follow(kube, sent, (now) => verdictOn(sent, now) !== undefined, { timeoutMs, signal, onChange });
  if (!last) throw new DavitError('resource-not-found', `${describeRef(refOf(sent))} was deleted`);
  return verdictOn(sent, last) as Condition;
}

export async function awaitDeletion(
  kube: Kube,
  resource: KubeObject,
  timeoutMs: number,
  signal: AbortSignal,
  onChange?: (now: KubeObject) => void,
): Promise<void> {
  await follow(kube, resource, () => false, { timeoutMs, signal, onChange });
}

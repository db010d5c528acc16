import { DavitError } from '../../base/error.ts';
import { hasStatus } from '../../kube/errors.ts';
import { completionOf, type Readiness, readinessOf } from '../../kube/readiness.ts';
import { describeRef, refOf } from '../../kube/refs.ts';
import type { Kube, KubeObject, Selection } from '../../kube/types.ts';
import { selectOne, type View } from '../cluster/shared-watches.ts';
import { podSpecOf, runsOnce } from '../objects/pod-spec.ts';
import { managedByLabel } from '../objects/targets.ts';
import type { Run } from '../run.ts';
import { evidenceOf, explainPods, podsSelectedBy } from './evidence.ts';
import { lacksProbe, PodViews, type Remedy, type Trouble } from './pods.ts';
import { judge } from './rules.ts';

/** Readiness comes from watches. This beat only measures how long a trouble has lasted. */
const beatMs = 1000;
/** Most waits are over by then, and never have to watch pods. */
const quietBeats = 3;
/** A Deployment may still show the failure of the template that was just replaced. */
const failureGraceMs = 5000;
/** How long a workload without probes has to stay ready once one of its containers has crashed. */
const steadyForMs = 3000;

const deleted: Readiness = { state: 'failed', message: 'it was deleted' };

type WaitGoal = 'ready' | 'hook' | 'definitions';

interface Awaited {
  object: KubeObject;
  readiness: Readiness;
  /** When each of its troubles was first seen. */
  troubles?: Map<string, number>;
  /** Set while it is ready, but has yet to show that it stays so. */
  readySince?: number;
  /** It had failed before the wait began, and has not been seen to try again. */
  hasOldFailure: boolean;
  view?: View;
  isLookedUp?: boolean;
}

/** A shared watch can lag behind the reply to our own write. */
function isNewer(seen: KubeObject, known: KubeObject): boolean {
  const [a, b] = [seen.metadata.resourceVersion ?? '', known.metadata.resourceVersion ?? ''];
  if (!/^\d+$/.test(a + b)) return (seen.metadata.generation ?? 0) >= (known.metadata.generation ?? 0);
  return a.length === b.length ? a > b : a.length > b.length;
}

function selectionFor(object: KubeObject): Selection {
  const { apiVersion, kind, metadata } = object;
  if (!metadata.namespace || metadata.labels?.[managedByLabel] !== 'Helm') return selectOne(refOf(object));
  return { apiVersion, kind, namespace: metadata.namespace, labelSelector: `${managedByLabel}=Helm` };
}

/** Replays what happened to a deleted object. Undefined if the server no longer knows, or will not tell. */
async function lastStateOf(kube: Kube, object: KubeObject, signal: AbortSignal): Promise<KubeObject | undefined> {
  const done = new AbortController();
  let last: KubeObject | undefined;
  await kube
    .watch(selectOne(refOf(object)), {
      signal: AbortSignal.any([signal, done.signal]),
      from: object.metadata.resourceVersion,
      onList: () => done.abort(),
      onEvent: (event) => {
        last = event.object;
        if (event.type === 'deleted') done.abort();
      },
    })
    .catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
    });
  return last;
}

function remedyOf({ locked, changes }: Run): Remedy | undefined {
  const written = changes.filter(({ change }) => change !== 'kept' && change !== 'missing');
  if (!locked || written.length === 0) return undefined;
  return {
    since: locked.createdAt,
    changesQuota: written.some(({ ref, change }) => ref.kind === 'ResourceQuota' && change !== 'created'),
  };
}

const nameOf = ({ object }: Awaited): string => describeRef(refOf(object));

class Wait {
  readonly #run: Run;
  readonly #judge: (object: KubeObject) => Readiness;
  readonly #remedy: Remedy | undefined;
  readonly #all: Awaited[];
  readonly #unready: Set<Awaited>;
  readonly #deletedPods = new Set<string | undefined>();
  #finish: (error?: unknown) => void = () => {};
  #isFailing = false;
  #reported = '';
  #beats = 0;
  #pods: PodViews | undefined;

  constructor(run: Run, objects: readonly KubeObject[], goal: WaitGoal, remedy: Remedy | undefined) {
    this.#run = run;
    this.#remedy = goal === 'ready' ? remedy : undefined;
    this.#judge = {
      ready: (object: KubeObject) => judge(object, run.options),
      hook: completionOf,
      definitions: readinessOf,
    }[goal];
    this.#all = objects.map((object) => {
      const readiness = this.#judge(object);
      return { object, readiness, hasOldFailure: readiness.state === 'failed' };
    });
    this.#unready = new Set(this.#all.filter(({ readiness }) => readiness.state !== 'ready'));
  }

  get lastSeen(): KubeObject[] {
    return this.#all.map(({ object }) => object);
  }

  get isOver(): boolean {
    return this.#unready.size === 0;
  }

  async until(signal: AbortSignal): Promise<void> {
    this.#pods = new PodViews(this.#run.session.watches, signal, this.#remedy);
    const beat = setInterval(() => this.#onBeat(signal), beatMs);
    try {
      await new Promise<void>((resolve, reject) => {
        this.#finish = (error) => (error === undefined ? resolve() : reject(error));
        signal.addEventListener('abort', () => reject(signal.reason));
        this.#listen(signal);
        this.#report();
      });
    } finally {
      clearInterval(beat);
    }
  }

  /** What is still awaited, and why. */
  async describe(): Promise<string> {
    const unready = [...this.#unready];
    const lines = await Promise.all(
      unready
        .slice(0, 3)
        .map(async (item) => [`${nameOf(item)}: ${item.readiness.message}`, ...(await this.#explain(item.object))]),
    );
    const others = unready.slice(3).map((item) => `${nameOf(item)}: ${item.readiness.message}`);
    return [
      ...lines.flat(),
      ...others.slice(0, 10),
      ...(others.length > 10 ? [`and ${others.length - 10} more`] : []),
    ].join('\n');
  }

  #listen(signal: AbortSignal): void {
    const groups = new Map<string, { selection: Selection; byName: Map<string, Awaited> }>();
    for (const item of this.#unready) {
      const selection = selectionFor(item.object);
      const key = JSON.stringify(selection);
      const group = groups.get(key) ?? { selection, byName: new Map() };
      groups.set(key, group);
      group.byName.set(item.object.metadata.name, item);
    }
    for (const { selection, byName } of groups.values()) {
      const onChange = (changed?: KubeObject): void => {
        if (view.error !== undefined) return this.#finish(view.error);
        if (changed) {
          const item = byName.get(changed.metadata.name);
          if (item) this.#observe(item, changed, view.get(changed.metadata.name) !== undefined);
        } else if (view.isSynced) {
          for (const [name, item] of byName) this.#observe(item, view.get(name), true);
        }
      };
      const view = this.#run.session.watches.listen(selection, onChange, signal);
      for (const item of byName.values()) item.view = view;
      onChange();
    }
  }

  #observe(item: Awaited, seen: KubeObject | undefined, exists: boolean): void {
    const isOnce = runsOnce(item.object);
    if (isOnce && !this.#unready.has(item)) return;
    if (seen && isNewer(seen, item.object)) {
      const readiness = this.#judge(seen);
      item.object = seen;
      item.readiness = exists || (isOnce && readiness.state !== 'progressing') ? readiness : deleted;
    }
    this.#settle(item);
  }

  /** An object may be gone before the watch has begun, as a Job that deletes itself when it ends. */
  async #lookUp(item: Awaited, signal: AbortSignal): Promise<void> {
    const { kube } = this.#run;
    item.isLookedUp = true;
    const live = await kube.get(refOf(item.object), { signal });
    if (live) {
      item.isLookedUp = false;
      return this.#observe(item, live, true);
    }
    const last = runsOnce(item.object) ? await lastStateOf(kube, item.object, signal) : undefined;
    const readiness = last && this.#judge(last);
    item.readiness = readiness && readiness.state !== 'progressing' ? readiness : deleted;
    this.#settle(item);
  }

  /** Pods are watched only once a wait drags on, and sooner where nothing else would show a crash. */
  #podsFor({ object }: Awaited): PodViews | undefined {
    return this.#beats >= (lacksProbe(object) ? 1 : quietBeats) ? this.#pods : undefined;
  }

  #settle(item: Awaited): void {
    const { object, readiness } = item;
    const isReady = readiness.state === 'ready';
    item.hasOldFailure &&= readiness.state === 'failed';
    const mayNotLast =
      isReady &&
      this.#unready.has(item) &&
      !runsOnce(object) &&
      lacksProbe(object) &&
      this.#podsFor(item)?.hasCrashed(object);
    item.readySince = mayNotLast ? (item.readySince ?? performance.now()) : undefined;
    const isSteady = item.readySince === undefined || performance.now() - item.readySince >= steadyForMs;
    if (isReady && isSteady) this.#unready.delete(item);
    else this.#unready.add(item);
    if (readiness.state === 'failed' && runsOnce(object)) this.#fail(item, { message: readiness.message });
    else if (this.isOver) this.#finish();
  }

  #onBeat(signal: AbortSignal): void {
    this.#beats++;
    const now = performance.now();
    for (const item of this.#unready) {
      const { object, readiness, view } = item;
      const pods = this.#podsFor(item);
      const troubles = pods?.troublesOf(object) ?? [];
      const mayBeMended = item.hasOldFailure && this.#remedy !== undefined;
      if (readiness.state === 'failed' && troubles.length === 0 && !mayBeMended)
        troubles.push({ id: 'failed', graceMs: failureGraceMs, isCertain: true, message: readiness.message });
      const since = new Map(troubles.map(({ id }) => [id, item.troubles?.get(id) ?? now]));
      item.troubles = since;
      const fatal = troubles.find(({ id, isCertain, graceMs }) => isCertain && now - (since.get(id) ?? now) >= graceMs);
      if (fatal) return this.#fail(item, fatal);
      if (item.readySince !== undefined) this.#settle(item);
      for (const pod of pods?.stuckPods(object) ?? []) void this.#deletePod(pod).catch(this.#finish);
      const isMissing = this.#beats >= quietBeats && view?.isSynced && !view.get(object.metadata.name);
      if (isMissing && !item.isLookedUp) void this.#lookUp(item, signal).catch(this.#finish);
    }
    this.#report();
  }

  async #deletePod(pod: KubeObject): Promise<void> {
    const { uid, name } = pod.metadata;
    if (this.#deletedPods.has(uid)) return;
    this.#deletedPods.add(uid);
    try {
      await this.#run.kube.delete(refOf(pod), { ...this.#run.call, uid });
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      this.#run.warn(`the pod ${name} has an outdated template and blocks its StatefulSet; someone must delete it`);
    }
  }

  #report(): void {
    const [first] = this.#unready;
    if (!first) return;
    const others = this.#unready.size > 1 ? `, and ${this.#unready.size - 1} more` : '';
    const message = `${nameOf(first)}: ${first.readiness.message}${others}`;
    if (message !== this.#reported) this.#run.progress('waiting', message);
    this.#reported = message;
  }

  #fail(item: Awaited, { message, pod, container }: Pick<Trouble, 'message' | 'pod' | 'container'>): void {
    if (this.#isFailing) return;
    this.#isFailing = true;
    const finish = this.#finish;
    this.#finish = () => {};
    const evidence = pod ? evidenceOf(this.#run, pod, container) : this.#explain(item.object);
    const isSpent = item.hasOldFailure && runsOnce(item.object);
    const hint = isSpent
      ? 'It failed in an earlier run. Delete it or change its template, and run this again.'
      : undefined;
    evidence.then(
      (lines) => finish(new DavitError('not-ready', [`${nameOf(item)}: ${message}`, ...lines].join('\n'), { hint })),
      finish,
    );
  }

  async #explain(object: KubeObject): Promise<string[]> {
    const pods = podSpecOf(object) ? await podsSelectedBy(this.#run.kube, object) : [];
    const lines = await explainPods(this.#run, pods);
    return lines.length > 0 ? lines : evidenceOf(this.#run, object);
  }
}

/** Waits until objects that were just read or written are ready, and gives them so. Fails early if they will not be. */
export async function awaitReady(
  run: Run,
  objects: readonly KubeObject[],
  goal: WaitGoal,
  remedy = remedyOf(run),
): Promise<KubeObject[]> {
  const wait = new Wait(run, objects, goal, remedy);
  if (wait.isOver) return wait.lastSeen;
  await run.withTimeout(
    (signal) => wait.until(signal),
    () => wait.describe(),
  );
  return wait.lastSeen;
}

import { DavitError } from '../../base/error.ts';
import { hasStatus } from '../../kube/errors.ts';
import { completionOf, type Readiness, readinessOf } from '../../kube/readiness.ts';
import { describeRef, kindOf, refOf } from '../../kube/refs.ts';
import type { KubeObject, Selection } from '../../kube/types.ts';
import { selectOne, type View } from '../cluster/shared-watches.ts';
import { podSpecOf, runsOnce } from '../objects/pod-spec.ts';
import { managedByLabel } from '../objects/targets.ts';
import type { Run } from '../run.ts';
import { evidenceOf, explainPods, podsSelectedBy } from './evidence.ts';
import { PodViews, type Trouble } from './pods.ts';
import { judge } from './rules.ts';

/** Readiness comes from watches. This beat only measures how long a trouble has lasted. */
const beatMs = 1000;
/** Most waits are over by then, and never have to watch pods. */
const quietBeats = 3;
/** A Deployment may still show the failure of the template that was just replaced. */
const failureGraceMs = 5000;

export type WaitGoal = 'ready' | 'hook' | 'definitions';

interface Awaited {
  object: KubeObject;
  readiness: Readiness;
  trouble?: { id: string; since: number };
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

const nameOf = ({ object }: Awaited): string => describeRef(refOf(object));

class Wait {
  readonly #run: Run;
  readonly #judge: (object: KubeObject) => Readiness;
  readonly #unready = new Set<Awaited>();
  readonly #deletedPods = new Set<string | undefined>();
  #finish: (error?: unknown) => void = () => {};
  #isFailing = false;
  #reported = '';

  constructor(run: Run, objects: readonly KubeObject[], goal: WaitGoal) {
    this.#run = run;
    this.#judge = {
      ready: (object: KubeObject) => judge(object, run.options),
      hook: completionOf,
      definitions: readinessOf,
    }[goal];
    for (const object of objects) {
      const readiness = this.#judge(object);
      if (readiness.state !== 'ready') this.#unready.add({ object, readiness });
    }
  }

  get isOver(): boolean {
    return this.#unready.size === 0;
  }

  async until(signal: AbortSignal): Promise<void> {
    const pods = new PodViews(this.#run.session.watches, signal);
    let beats = 0;
    const beat = setInterval(() => this.#onBeat(++beats >= quietBeats ? pods : undefined), beatMs);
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
          if (item) this.#observe(item, changed, view);
        } else if (view.isSynced) {
          for (const [name, item] of byName) this.#observe(item, view.get(name), view);
        }
      };
      const view = this.#run.session.watches.listen(selection, onChange, signal);
      onChange();
    }
  }

  #observe(item: Awaited, seen: KubeObject | undefined, view: View): void {
    const isOnce = runsOnce(item.object);
    if (isOnce && !this.#unready.has(item)) return;
    if (seen && isNewer(seen, item.object)) {
      const exists = view.get(seen.metadata.name) !== undefined;
      const readiness = this.#judge(seen);
      item.object = seen;
      item.readiness =
        exists || (isOnce && readiness.state !== 'progressing')
          ? readiness
          : { state: 'failed', message: 'it was deleted' };
    }
    if (!seen && kindOf(item.object) === 'batch/Job' && !item.isLookedUp) void this.#lookUp(item).catch(this.#finish);
    this.#settle(item);
  }

  /** A Job that deletes itself when done may be gone before the watch has begun. */
  async #lookUp(item: Awaited): Promise<void> {
    item.isLookedUp = true;
    if (await this.#run.kube.get(refOf(item.object), { ...this.#run.call, metadataOnly: true })) return;
    if (item.readiness.state === 'progressing') item.readiness = { state: 'ready', message: 'finished and removed' };
    this.#settle(item);
  }

  #settle(item: Awaited): void {
    if (item.readiness.state === 'ready') this.#unready.delete(item);
    else this.#unready.add(item);
    if (item.readiness.state === 'failed' && runsOnce(item.object))
      this.#fail(item, { message: item.readiness.message });
    else if (this.isOver) this.#finish();
  }

  #onBeat(pods: PodViews | undefined): void {
    const now = performance.now();
    for (const item of this.#unready) {
      const { state, message } = item.readiness;
      const failure =
        state === 'failed' ? { id: 'failed', graceMs: failureGraceMs, isCertain: true, message } : undefined;
      const trouble = pods?.troubleOf(item.object) ?? failure;
      if (trouble?.id !== item.trouble?.id) item.trouble = trouble && { id: trouble.id, since: now };
      if (trouble?.isCertain && item.trouble && now - item.trouble.since >= trouble.graceMs)
        return this.#fail(item, trouble);
      for (const pod of pods?.stuckPods(item.object) ?? []) void this.#deletePod(pod).catch(this.#finish);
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
    const evidence = pod ? evidenceOf(this.#run.kube, pod, container) : this.#explain(item.object);
    evidence.then(
      (lines) => finish(new DavitError('not-ready', [`${nameOf(item)}: ${message}`, ...lines].join('\n'))),
      finish,
    );
  }

  async #explain(object: KubeObject): Promise<string[]> {
    const pods = podSpecOf(object) ? await podsSelectedBy(this.#run.kube, object) : [];
    const lines = await explainPods(this.#run.kube, pods);
    return lines.length > 0 ? lines : evidenceOf(this.#run.kube, object);
  }
}

/** Waits until objects that were just read or written are ready, and fails early if they will not be. */
export async function awaitReady(run: Run, objects: readonly KubeObject[], goal: WaitGoal): Promise<void> {
  const wait = new Wait(run, objects, goal);
  if (wait.isOver) return;
  await run.withTimeout(
    (signal) => wait.until(signal),
    () => wait.describe(),
  );
}

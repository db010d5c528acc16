import { DavitError, describeError } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describeRef, kindOf } from '../../kube/refs.ts';
import type { Discovery, KubeObject, ObjectRef } from '../../kube/types.ts';
import { awaitReady } from '../readiness/wait.ts';
import type { Run } from '../run.ts';
import { Checker, type CheckRequest } from './check.ts';
import { isEqual } from './compare.ts';
import { onceItsTime } from './patience.ts';
import { earlyHooks, ownTurn, type Pending, prerequisitesOf } from './prerequisites.ts';
import { checkRemovals, planRemovals, type Removal } from './removal.ts';
import { blankStep, type Step } from './step.ts';
import { definedKind, definitionKind, namespaceKey, type Target } from './targets.ts';
import { inWaves } from './waves.ts';
import { needsOwnerMigration, writeStep } from './write.ts';

interface WorkRequest extends CheckRequest {
  discovery: Discovery;
  /** The release's namespace, if it has yet to be created. */
  missingNamespace?: string;
  events: Pending['events'];
}

const changeOf = { create: 'created', apply: 'changed', merge: 'changed', recreate: 'recreated' } as const;

export function isChange({ action }: Step): boolean {
  return action !== 'none' && action !== 'leave';
}

/** An annotation that a controller adds, as to a Deployment, counts as status. */
function differsOnlyInStatus(written: KubeObject, later: KubeObject): boolean {
  if (written === later) return true;
  const rest = (object: KubeObject): object => ({
    ...object,
    status: null,
    metadata: [object.metadata.labels, object.metadata.deletionTimestamp],
  });
  const annotations = Object.entries(written.metadata.annotations ?? {});
  return (
    isEqual(rest(written), rest(later)) &&
    annotations.every(([key, text]) => later.metadata.annotations?.[key] === text)
  );
}

/** One error for everything that the check refused, so that the user can mend it all at once. */
function refusal(errors: unknown[]): unknown {
  const [first] = errors;
  const texts = [...new Set(errors.map(describeError))];
  if (texts.length === 1 || !(first instanceof DavitError)) return first;
  const lines = texts.slice(0, 5).map((text) => `- ${text.replaceAll('\n', '\n  ')}`);
  const more = texts.length > lines.length ? [`- and ${texts.length - lines.length} more`] : [];
  return new DavitError(first.code, [`${texts.length} objects are refused:`, ...lines, ...more].join('\n'));
}

/** The writes that bring a release's objects to a manifest. Each is checked by a dry run before any is made. */
export class Work {
  readonly steps = new Map<Target, Step>();
  removals: Removal[] = [];
  /** The keys of the objects that existed before this run. */
  readonly preexisting = new Set<string>();
  readonly #run: Run;
  readonly #request: WorkRequest;
  readonly #checker: Checker;
  /** CRDs of this run, by the kind that they define. */
  readonly #definitions: Map<string, Target>;
  /** The objects as they are after their step. */
  readonly #live = new Map<Target, KubeObject>();
  readonly #done = new Set<Target>();
  /** The keys and events that are still to come. */
  readonly #toCome: Set<string>;
  #discovery: Discovery;

  private constructor(run: Run, request: WorkRequest) {
    this.#run = run;
    this.#request = request;
    this.#checker = new Checker(run, request);
    this.#discovery = request.discovery;
    this.#toCome = new Set([...request.events, ownTurn]);
    if (request.missingNamespace) this.#toCome.add(namespaceKey(request.missingNamespace));
    const definitions = request.targets.filter(({ ref }) => kindOf(ref) === definitionKind);
    this.#definitions = new Map(definitions.map((target) => [definedKind(target.object), target]));
  }

  static async plan(run: Run, request: WorkRequest): Promise<Work> {
    const work = new Work(run, request);
    await Promise.all([
      work.#check(request.targets),
      work.planRemovals().then(() => checkRemovals(run, work.removals)),
    ]);
    for (const { target, live } of work.steps.values()) if (live) work.preexisting.add(target.key);
    return work;
  }

  liveObjects(): KubeObject[] {
    return [...this.#live].filter(([{ role }]) => role === 'object').map(([, object]) => object);
  }

  /** Each object in the manifest's order, as it was last `seen`. Undefined unless all are known to be as the manifest says. */
  asWritten(seen: readonly KubeObject[]): { ref: ObjectRef; live: KubeObject }[] | undefined {
    const byUid = new Map(seen.map((object) => [object.metadata.uid, object]));
    const steps = [...this.steps.values()].filter(({ target }) => target.role === 'object');
    const intact = steps.flatMap(({ target, action }) => {
      const written = action === 'leave' ? undefined : this.#live.get(target);
      const live = written?.metadata.uid ? byUid.get(written.metadata.uid) : undefined;
      return written && live && differsOnlyInStatus(written, live) ? { ref: target.ref, live } : [];
    });
    return intact.length === steps.length ? intact : undefined;
  }

  async planRemovals(): Promise<void> {
    const { previous, targets } = this.#request;
    this.removals = await planRemovals(this.#run, { discovery: this.#discovery, previous, staying: targets });
  }

  /** Checks the steps that waited for these keys or events. */
  async landed(keys: readonly string[]): Promise<void> {
    for (const key of keys) this.#toCome.delete(key);
    const isDue = ({ target, needs }: Step): boolean =>
      !this.#done.has(target) && !!needs?.every((key) => !this.#toCome.has(key));
    await this.#check([...this.steps.values()].filter(isDue).map(({ target }) => target));
  }

  /** Looks at every object again, since the hooks that have just run may have changed any of them. */
  async afterHooks(hooks: readonly Target[]): Promise<void> {
    for (const target of hooks) this.#done.add(target);
    const keys = [earlyHooks, ...hooks.map(({ key }) => key)];
    const ranSomething = this.#toCome.has(earlyHooks);
    if (ranSomething || hooks.some(({ ref }) => kindOf(ref) === definitionKind)) {
      this.#discovery = await this.#run.kube.discover({ ...this.#run.call, refresh: true });
    }
    if (!ranSomething) return this.landed(keys);
    for (const key of keys) this.#toCome.delete(key);
    await this.#check(this.#request.targets.filter(({ role }) => role === 'object'));
  }

  async apply(role: 'definition' | 'object', beforeWrite?: () => Promise<void>): Promise<void> {
    for (const wave of inWaves([...this.steps.values()].filter(({ target }) => target.role === role))) {
      const targets = wave.map(({ target }) => target);
      await mapLimited(targets, 16, (target) => this.#write(target, beforeWrite));
      for (const target of targets) this.#done.add(target);
      await this.#awaitDefinitions(targets.filter(({ ref }) => kindOf(ref) === definitionKind));
      await this.landed(targets.map(({ key }) => key));
    }
  }

  async #awaitDefinitions(definitions: readonly Target[]): Promise<void> {
    const run = this.#run;
    const changed = definitions.filter((target) => isChange(this.steps.get(target) as Step));
    if (changed.length === 0) return;
    await awaitReady(
      run,
      changed.flatMap((target) => this.#live.get(target) ?? []),
      'definitions',
    );
    this.#discovery = await run.kube.discover({ ...run.call, refresh: true });
  }

  async #write(target: Target, beforeWrite: (() => Promise<void>) | undefined): Promise<void> {
    const run = this.#run;
    const isRepair = this.#request.mode === 'repair';
    // What it still waits for is in this wave or a later one, so it can be put off no longer.
    if (this.steps.get(target)?.needs) {
      const check = async (): Promise<Step> => {
        this.#discovery = await run.kube.discover(run.call);
        return this.#checker.check(blankStep(target), this.#discovery);
      };
      this.steps.set(target, await onceItsTime(run, check));
    }
    for (let attempt = 1; ; attempt++) {
      const step = this.steps.get(target) as Step;
      if (!isChange(step) && (isRepair || step.action === 'leave' || !needsOwnerMigration(step))) {
        if (step.live) this.#live.set(target, step.live);
        else run.changes.push({ ref: target.ref, change: 'missing', reason: step.reason });
        return;
      }
      const claimant = !step.live && target.role === 'object' && run.claim(target.key);
      if (claimant)
        throw new DavitError('owned-elsewhere', `${describeRef(target.ref)} is also in the release ${claimant}`);
      await beforeWrite?.();
      try {
        this.#live.set(target, await writeStep(run, step, isRepair || !!step.copiesLive));
        if (step.action !== 'none' && step.action !== 'leave') {
          run.changes.push({
            ref: target.ref,
            change: changeOf[step.action],
            reason: step.reason,
          });
        }
        return;
      } catch (error) {
        if (!hasStatus(error, 409) || attempt === 8) throw error;
        await this.#check([target]);
      }
    }
  }

  async #checkOne(blank: Step): Promise<Step> {
    const { namespace, apiVersion, kind } = blank.target.ref;
    if (namespace && namespace === this.#request.missingNamespace && this.#toCome.has(namespaceKey(namespace))) {
      return { ...blank, needs: [namespaceKey(namespace)], reason: `it needs Namespace ${namespace}` };
    }
    const definition = this.#definitions.get(kindOf(blank.target.ref));
    if (!definition || this.#discovery.find(apiVersion, kind)) return this.#checker.check(blank, this.#discovery);
    await this.#checker.findLive(blank, this.#discovery);
    // Discovery may trail a CRD that is established.
    return {
      ...blank,
      needs: [this.#done.has(definition) ? ownTurn : definition.key],
      reason: `it needs ${describeRef(definition.ref)}`,
    };
  }

  async #check(targets: readonly Target[]): Promise<void> {
    if (targets.length === 0) return;
    const refused = new Map<Target, unknown>();
    const checkOne = async (target: Target): Promise<void> => {
      const blank = blankStep(target);
      this.steps.set(target, blank);
      await this.#checkOne(blank).then(
        (step) => this.steps.set(target, step),
        (error: unknown) => refused.set(target, error),
      );
    };
    await Promise.all(targets.map(checkOne));
    this.#run.signal.throwIfAborted();

    const changing = [...this.steps.values()].filter((step) => isChange(step) && !this.#done.has(step.target));
    for (const { target } of changing) this.#toCome.add(target.key);
    const events = this.#request.events.filter((event) => this.#toCome.has(event));
    const pending = {
      targets: changing.map(({ target }) => target),
      events,
      all: this.#request.targets,
      hasBegun: this.#done.size > 0,
    };
    const errors: unknown[] = [];
    for (const target of targets) {
      const step = this.steps.get(target) as Step;
      const definition = this.#definitions.get(kindOf(target.ref));
      if (refused.has(target)) {
        const waiting = prerequisitesOf(refused.get(target), target, pending);
        if (waiting) Object.assign(step, waiting);
        else errors.push(refused.get(target));
      } else if (step.isClientSide && definition && this.#toCome.has(definition.key)) {
        // The old schema silently drops the fields that the new one adds.
        const action = step.live ? 'apply' : 'create';
        Object.assign(step, {
          action,
          result: undefined,
          needs: [definition.key],
          reason: `it needs ${describeRef(definition.ref)}`,
        });
      }
    }
    if (errors.length > 0) throw refusal(errors);
  }
}

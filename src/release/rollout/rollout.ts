import { DavitError, messageOf } from '../../base/error.ts';
import { once } from '../../base/once.ts';
import { parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument, Rendered } from '../../chart/types.ts';
import type { Discovery, KubeObject } from '../../kube/types.ts';
import { withSource } from '../objects/definitions.ts';
import { dependencies, earlyHooks } from '../objects/prerequisites.ts';
import { removeObjects } from '../objects/delete.ts';
import { planRemovals } from '../objects/removal.ts';
import { namespaceKey, storedTargets, type Target, targetsOf } from '../objects/targets.ts';
import { isChange, Work } from '../objects/work.ts';
import { awaitReady } from '../readiness/wait.ts';
import { Lock } from '../records/lock.ts';
import { describeFailure, isUnderWay, type ReleaseRecord, withInfo } from '../records/record.ts';
import { type NewRevision, raceError, type StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';
import { releaseKey } from '../types.ts';
import { closeRevisions, lastRecordsOf, removeRevisions, withinLimit } from './history.ts';
import {
  type PlannedHook,
  planHooks,
  removeAbandonedHooks,
  resumableHookRun,
  runHooks,
  runsSomething,
} from './hooks.ts';
import { createNamespace } from './namespace.ts';
import { interrupted, type Standing } from './standing.ts';

/** No other run can install a release and trim its first record away in less time. */
const freshForMs = 3000;

interface RolloutRequest extends NewRevision {
  action: 'install' | 'upgrade' | 'rollback';
  standing: Standing;
  discovery: Discovery;
  /** The manifest's documents, if a render has just parsed them. */
  documents?: ManifestDocument[];
  crds?: Rendered['crds'];
  isNamespaceMissing?: boolean;
  /** For a plan, made while the releases that this one depends on still have changes to come. */
  awaitsDependencies?: boolean;
  /** Run the chart's tests as the last hooks. */
  runTests?: boolean;
  /** The description of the revision once it is deployed. */
  success: string;
}

/** The rollout failed after its record was written, so there is something to undo. */
export class RolloutFailure extends DavitError {}

function definitionsOf(run: Run, discovery: Discovery, files: Rendered['crds']): Target[] {
  const documents = files.flatMap(({ path, text }) => parseManifest(text).map((document) => ({ ...document, path })));
  return targetsOf(documents, { run, discovery, role: 'definition' });
}

function shippedDefinitions(run: Run, discovery: Discovery, record: ReleaseRecord | undefined): () => Target[] {
  return once(() => {
    const files = (record?.chart.files ?? []).filter(({ name }) => /^crds\/.*\.(ya?ml|json)$/.test(name));
    const texts = files.map(({ name, data }) => ({ path: name, text: Buffer.from(data ?? '', 'base64').toString() }));
    return definitionsOf(run, discovery, texts);
  });
}

/** A new revision, checked and ready to be written. Installs, upgrades and rollbacks differ only in their request. */
export class Rollout {
  readonly request: RolloutRequest;
  readonly work: Work;
  readonly hooks: { before: PlannedHook[]; after: PlannedHook[] };
  /** The keys of the objects that existed before the release had them. */
  readonly adopted: ReadonlySet<string>;
  readonly #run: Run;
  readonly #objectsOf: Map<number, Target[]>;
  #hasPruned = false;

  private constructor(
    run: Run,
    request: RolloutRequest,
    parts: Pick<Rollout, 'work' | 'hooks'> & { objectsOf: Map<number, Target[]> },
  ) {
    this.#run = run;
    this.request = request;
    this.work = parts.work;
    this.hooks = parts.hooks;
    this.#objectsOf = parts.objectsOf;
    const { head } = request.standing;
    const known = new Set([...this.#objectsOf.values()].flat().map(({ key }) => key));
    const found = this.#objects().flatMap(({ key }) => (this.work.preexisting.has(key) && !known.has(key) ? key : []));
    this.adopted = new Set(head?.version === request.record.version ? head.state.progress?.adopted : found);
  }

  /** Makes no write. */
  static async prepare(run: Run, request: RolloutRequest): Promise<Rollout> {
    const { action, standing, discovery, record } = request;
    const definitions = definitionsOf(run, discovery, request.crds ?? []).map((target) =>
      withSource(target, record.chart.metadata),
    );
    const context = { run, discovery, definitions, isStored: action === 'rollback' };
    const objects = targetsOf(request.documents ?? parseManifest(record.manifest ?? ''), {
      ...context,
      role: 'object',
    });
    const hookContext = { ...context, definitions: [...definitions, ...objects] };
    const hooks = {
      before: planHooks(record, `pre-${action}`, hookContext),
      after: [
        ...planHooks(record, `post-${action}`, hookContext),
        ...(request.runTests ? planHooks(record, 'test', hookContext) : []),
      ],
    };
    const objectsOf = new Map(
      standing.inPlay.map(({ version, record }) => [version, storedTargets(run, discovery, record.manifest)]),
    );
    // A chart may keep a CRD both in `crds/` and among its templates. The template is the one that Helm upgrades.
    const templated = new Set(objects.map(({ key }) => key));
    const work = await Work.plan(run, {
      mode: action === 'rollback' ? 'rollback' : 'forward',
      discovery,
      targets: [
        ...definitions.filter(({ key }) => !templated.has(key)),
        ...objects,
        ...[...hooks.before, ...hooks.after].flatMap(({ targets }) => targets),
      ],
      previous: [...objectsOf.values()].flat(),
      shipped: shippedDefinitions(run, discovery, standing.good?.record),
      missingNamespace: request.isNamespaceMissing ? record.namespace : undefined,
      events: [
        ...(runsSomething(hooks.before) ? [earlyHooks] : []),
        ...(request.awaitsDependencies ? [dependencies] : []),
      ],
    });
    return new Rollout(run, request, { work, hooks, objectsOf });
  }

  async execute(): Promise<StoredRevision> {
    const run = this.#run;
    const { standing, record } = this.request;
    run.signal.throwIfAborted();
    if (this.request.isNamespaceMissing) {
      await createNamespace(run);
      await this.work.landed([namespaceKey(record.namespace)]);
    }
    run.signal.throwIfAborted();
    const lock = await this.#lock();
    run.hold(lock);
    if (lock.revision.pointer?.moved === 'everything') {
      run.warn(`the manifest is too large for one Secret, so Helm cannot take over the release ${releaseKey(record)}`);
    }
    const seen = await this.#converge(lock).catch(async (error: unknown) => {
      throw await this.#recordFailure(lock, error);
    });
    // The new revision is marked last, so that a run killed at any of these writes is resumed, not repeated.
    const wayBack = new Set(standing.good && [standing.good.version]);
    const kept = withinLimit(run, standing, lock.revision, wayBack);
    await this.#tidy(closeRevisions(run, standing, kept));
    await this.#tidy(removeRevisions(run, standing, { kept, newest: lock.revision }, run.call));
    await run.letGo(() => lock.release(this.#outcome({ status: 'deployed', description: this.request.success })));
    // The way back had to outlast the lock, even where the limit has no room for it.
    const rest = { ...standing, revisions: kept };
    const last = withinLimit(run, rest, lock.revision, new Set());
    if (last.length < kept.length)
      await this.#tidy(removeRevisions(run, rest, { kept: last, newest: lock.revision }, run.call));
    this.#announce(lock.revision, seen);
    return lock.revision;
  }

  #announce(revision: StoredRevision, seen: readonly KubeObject[]): void {
    const { release, options, secrets } = this.#run;
    // A late hook may have changed any object since it was seen.
    const objects = options.onLanded && this.hooks.after.length === 0 && this.work.asWritten(seen);
    if (objects) options.onLanded?.({ release, revision, objects, mask: (text) => secrets.mask(text) });
  }

  #objects(): Target[] {
    return [...this.work.steps.keys()].filter(({ role }) => role === 'object');
  }

  /** Housekeeping that fails changes no outcome, and the next run does it. */
  async #tidy(chore: Promise<void>): Promise<void> {
    await chore.catch((problem: unknown) => this.#run.signal.aborted || this.#run.warn(messageOf(problem)));
  }

  async #lock(): Promise<Lock> {
    const run = this.#run;
    const { records } = run.session;
    const { standing, record, labels, state } = this.request;
    const { storageNamespace } = run.release;
    let { head } = standing;
    if (head?.version === record.version) return Lock.take(records, head);
    if (head && isUnderWay(head.status)) {
      // This write also fences off the dead run, should it ever wake.
      head = await records.update(head, { record: interrupted(head), holder: null }, run.call);
      standing.inPlay.splice(-1, 1, head);
    }
    const progress = this.adopted.size > 0 ? { adopted: [...this.adopted] } : undefined;
    // A Stack prepares its members long before their turn.
    const now = new Date().toISOString();
    if (record.info.first_deployed === record.info.last_deployed) record.info.first_deployed = now;
    record.info.last_deployed = now;
    const lock = await Lock.create(records, { record, labels, state: { ...state, progress }, storageNamespace });
    if (!head && performance.now() - standing.readAt < freshForMs) return lock;
    // The number may be free because a later run trimmed it away, and an uninstall locks the old record instead.
    const { revisions } = await records.history(run.release).catch((error: unknown) => {
      lock.abandon();
      throw error;
    });
    if (revisions.at(-1)?.uid === lock.revision.uid && revisions.at(-2)?.resourceVersion === head?.resourceVersion)
      return lock;
    await lock.discard();
    throw raceError(record);
  }

  /** Gives the objects as they were last seen. */
  async #converge(lock: Lock): Promise<KubeObject[]> {
    const run = this.#run;
    const { work, hooks } = this;
    const hookRun = resumableHookRun(lock, this.request.record, lock.revision.uid);
    await work.apply('definition');
    await runHooks(run, hooks.before, hookRun);
    if (hooks.before.length > 0) await work.afterHooks(hooks.before.flatMap(({ targets }) => targets));

    const count = [...work.steps.values()].filter((step) => step.target.role === 'object' && isChange(step)).length;
    if (count > 0) run.progress('applying', count === 1 ? '1 object' : `${count} objects`);
    await work.apply('object');
    // What is leaving is looked at again, since the first look may be minutes old and was taken without the lock.
    await work.planRemovals();
    await removeObjects(run, work.removals, {});
    this.#hasPruned = true;
    const seen = run.options.wait ? await awaitReady(run, work.liveObjects(), 'ready') : work.liveObjects();
    // The last hooks clean up after themselves before a test starts.
    await runHooks(
      run,
      hooks.after.filter(({ event }) => event !== 'test'),
      hookRun,
    );
    await runHooks(
      run,
      hooks.after.filter(({ event }) => event === 'test'),
      hookRun,
    );
    const earlier = this.request.standing.inPlay.filter(({ version }) => version < this.request.record.version);
    await removeAbandonedHooks(run, earlier);
    return seen;
  }

  #outcome(info: Partial<ReleaseRecord['info']>): ReleaseRecord {
    const isClientSide = [...this.work.steps.values()].some(
      (step) => step.isClientSide && step.target.role === 'object',
    );
    return { ...withInfo(this.request.record, info), apply_method: isClientSide ? 'csa' : 'ssa' };
  }

  async #removeAdded(): Promise<void> {
    const { discovery, record } = this.request;
    const staying = [...this.#objectsOf].flatMap(([version, targets]) => (version < record.version ? targets : []));
    const previous = this.#objects().filter(({ key }) => !this.adopted.has(key));
    await removeObjects(this.#run, await planRemovals(this.#run, { discovery, previous, staying }), {});
  }

  /** After a failure a revision is needed if it is the way back, or the only record of an object still to be pruned. */
  #neededAfterFailure(): Set<number> {
    const good = this.request.standing.good?.version ?? 0;
    const ofGood = new Set(this.#objectsOf.get(good)?.map(({ key }) => key));
    const unpruned = this.#hasPruned ? [] : this.work.removals;
    const strays = unpruned.flatMap(({ target, keep }) => (keep || ofGood.has(target.key) ? [] : target));
    return new Set([good, ...lastRecordsOf(strays, this.#objectsOf)]);
  }

  async #recordFailure(lock: Lock, error: unknown): Promise<unknown> {
    const run = this.#run;
    const { action, standing, record } = this.request;
    if (lock.signal.aborted) return error;
    const cause = run.masked(run.signal.aborted ? run.signal.reason : error);
    const verb = { install: 'Release', upgrade: 'Upgrade', rollback: 'Rollback' }[action];
    const description = describeFailure(`${verb} "${record.name}"`, cause);
    if (run.options.cleanupOnFail && action !== 'install') await this.#tidy(this.#removeAdded());
    const kept = withinLimit(run, standing, lock.revision, this.#neededAfterFailure());
    await this.#tidy(removeRevisions(run, standing, { kept, newest: lock.revision }, { signal: lock.signal }));
    try {
      await run.letGo(() => lock.release(this.#outcome({ status: 'failed', description })));
    } catch (problem) {
      run.warn(`the failure could not be recorded: ${messageOf(problem)}`);
      return cause;
    }
    return new RolloutFailure(cause.code, cause.message, { hint: cause.hint });
  }
}

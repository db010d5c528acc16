import { DavitError, messageOf } from '../../base/error.ts';
import { parseManifest } from '../../chart/manifest.ts';
import type { ManifestDocument, Rendered } from '../../chart/types.ts';
import type { Discovery } from '../../kube/types.ts';
import { withSource } from '../objects/definitions.ts';
import { dependencies, earlyHooks } from '../objects/prerequisites.ts';
import { planRemovals, removeObjects } from '../objects/removal.ts';
import { namespaceKey, storedTargets, type Target, targetsOf } from '../objects/targets.ts';
import { isChange, Work } from '../objects/work.ts';
import { awaitReady } from '../readiness/wait.ts';
import { Lock, type NewRevision } from '../records/lock.ts';
import { isUnderWay, type ReleaseRecord, withInfo } from '../records/record.ts';
import { raceError, type StoredRevision } from '../records/store.ts';
import type { Run } from '../run.ts';
import { releaseKey } from '../types.ts';
import { closeRevisions, neededAfterFailure, trimHistory } from './history.ts';
import { type PlannedHook, planHooks, runHooks, runsSomething } from './hooks.ts';
import { createNamespace } from './namespace.ts';
import type { Standing } from './standing.ts';

/** Leaves the record room, and `history` its width. */
const longestDescription = 2000;

export interface RolloutRequest extends NewRevision {
  action: 'install' | 'upgrade' | 'rollback';
  standing: Standing;
  discovery: Discovery;
  /** The manifest's documents, if a render has just parsed them. */
  documents?: ManifestDocument[];
  crds?: Rendered['crds'];
  isNamespaceMissing?: boolean;
  /** For a plan, made while the releases that this one depends on still have changes to come. */
  awaitsDependencies?: boolean;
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
  let definitions: Target[] | undefined;
  return () => {
    const files = (record?.chart.files ?? []).filter(({ name }) => /^crds\/.*\.(ya?ml|json)$/.test(name));
    const texts = files.map(({ name, data }) => ({ path: name, text: Buffer.from(data ?? '', 'base64').toString() }));
    definitions ??= definitionsOf(run, discovery, texts);
    return definitions;
  };
}

/** A new revision, checked and ready to be written. Installs, upgrades and rollbacks differ only in their request. */
export class Rollout {
  readonly request: RolloutRequest;
  readonly work: Work;
  readonly hooks: { before: PlannedHook[]; after: PlannedHook[] };
  readonly #run: Run;
  readonly #objectsOf: Map<number, Target[]>;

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
      after: planHooks(record, `post-${action}`, hookContext),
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
    try {
      await this.#converge(lock);
      // The new revision is marked last, so that a run killed at any of these writes is resumed, not repeated.
      await closeRevisions(run, standing, await trimHistory(run, standing, lock.revision, () => false));
    } catch (error) {
      throw await this.#recordFailure(lock, error);
    }
    await run.letGo(() => lock.release(this.#outcome({ status: 'deployed', description: this.request.success })));
    return lock.revision;
  }

  async #lock(): Promise<Lock> {
    const { records } = this.#run.session;
    const { standing, record } = this.request;
    let { head } = standing;
    if (head?.version === record.version) return Lock.take(records, head);
    if (head && isUnderWay(head.status)) {
      // This write also fences off the dead run, should it ever wake.
      const status = head.status === 'uninstalling' ? head.status : 'failed';
      const ended = withInfo(head.record, { status, description: `Interrupted while ${head.status}` });
      head = await records.update(head, { record: ended, holder: null }, this.#run.call);
      standing.inPlay.splice(-1, 1, head);
    }
    const lock = await Lock.create(records, this.request);
    // An uninstall locks the old record rather than a new one, so each side looks for the other after taking its lock.
    try {
      if (!head || (await records.peek(head, { signal: lock.signal }))?.resourceVersion === head.resourceVersion)
        return lock;
    } catch (error) {
      lock.abandon();
      throw error;
    }
    await lock.discard();
    throw raceError(record);
  }

  async #converge(lock: Lock): Promise<void> {
    const run = this.#run;
    const { work, hooks } = this;
    const hookRun = { attempt: lock.revision.uid, save: () => lock.save(this.request.record) };
    await work.apply('definition');
    await runHooks(run, hooks.before, hookRun);
    if (hooks.before.length > 0) await work.afterHooks(hooks.before.flatMap(({ targets }) => targets));

    const count = [...work.steps.values()].filter((step) => step.target.role === 'object' && isChange(step)).length;
    if (count > 0) run.progress('applying', count === 1 ? '1 object' : `${count} objects`);
    await work.apply('object');
    // Ownership is looked at again, since the first look may be minutes old.
    if (work.removals.length > 0) await work.planRemovals();
    await removeObjects(run, work.removals, {});
    if (run.options.wait) await awaitReady(run, work.liveObjects(), 'ready');

    // A hook that runs both before and after has one result, which now stands for the later run.
    for (const { hook } of hooks.after)
      if (hooks.before.some((early) => early.hook === hook)) hook.last_run = { phase: '' };
    await runHooks(run, hooks.after, hookRun);
  }

  #outcome(info: Partial<ReleaseRecord['info']>): ReleaseRecord {
    const isClientSide = [...this.work.steps.values()].some(
      (step) => step.isClientSide && step.target.role === 'object',
    );
    return { ...withInfo(this.request.record, info), apply_method: isClientSide ? 'csa' : 'ssa' };
  }

  async #removeAdded(objects: readonly Target[]): Promise<void> {
    const { discovery, standing } = this.request;
    const staying = this.#objectsOf.get(standing.good?.version ?? 0) ?? [];
    const previous = objects.filter(({ key }) => !this.work.preexisting.has(key));
    await removeObjects(this.#run, await planRemovals(this.#run, { discovery, previous, staying }), {});
  }

  async #recordFailure(lock: Lock, error: unknown): Promise<unknown> {
    const run = this.#run;
    const { action, standing, record } = this.request;
    if (lock.signal.aborted) return error;
    const cause = run.masked(run.signal.aborted ? run.signal.reason : error);
    const verb = { install: 'Release', upgrade: 'Upgrade', rollback: 'Rollback' }[action];
    const description = `${verb} "${record.name}" failed: ${cause.message.split('\n', 1)[0]}`.slice(
      0,
      longestDescription,
    );
    if (!run.signal.aborted) {
      const objects = [...this.work.steps.keys()].filter(({ role }) => role === 'object');
      if (run.options.cleanupOnFail && action !== 'install')
        await this.#removeAdded(objects).catch((problem: unknown) => run.warn(messageOf(problem)));
      const isNeeded = neededAfterFailure(standing, this.#objectsOf, objects);
      await trimHistory(run, standing, lock.revision, isNeeded).catch((problem: unknown) =>
        run.warn(messageOf(problem)),
      );
    }
    try {
      await run.letGo(() => lock.release(this.#outcome({ status: 'failed', description })));
    } catch (problem) {
      run.warn(`the failure could not be recorded: ${messageOf(problem)}`);
      return cause;
    }
    return new RolloutFailure(cause.code, cause.message, { hint: cause.hint });
  }
}

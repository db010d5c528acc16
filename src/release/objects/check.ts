import { textAt } from '../../base/json.ts';
import { DavitError } from '../../base/error.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describeRef, groupOf, kindOf } from '../../kube/refs.ts';
import type { Discovery, KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { releaseKey } from '../types.ts';
import { isAsDefined, lossFrom, reasonToKeep } from './definitions.ts';
import { checkAsNew } from './immutable.ts';
import { dryRunPatiently } from './patience.ts';
import { runsOnce } from './pod-spec.ts';
import { readIfServed } from './removal.ts';
import { planCreation, planUpdate, type Step } from './step.ts';
import {
  belongsTo,
  definedKind,
  definitionKind,
  managedByLabel,
  namespaceKey,
  releaseOf,
  type Target,
} from './targets.ts';
import { type AutoscalerCheck, createAutoscalerCheck } from './yielding.ts';

export interface CheckRequest {
  /** A `repair` restores a revision as it is, and reruns nothing. */
  mode: 'forward' | 'rollback' | 'repair';
  /** Definitions, objects, and the hooks that this operation runs. */
  targets: readonly Target[];
  /** The objects of the revisions that may have shaped the live ones, oldest first. */
  previous: readonly Target[];
  /** The definitions in the `crds/` of the release's last chart. */
  shipped?: () => readonly Target[];
}

const rerunReason = 'making it again would run it again';

/** Decides, from the live object and a dry run, what one target needs. */
export class Checker {
  readonly #run: Run;
  readonly #request: CheckRequest;
  readonly #previous = new Map<string, KubeObject[]>();
  readonly #isAutoscaled: AutoscalerCheck;

  constructor(run: Run, request: CheckRequest) {
    this.#run = run;
    this.#request = request;
    for (const { key, object } of request.previous)
      this.#previous.set(key, [...(this.#previous.get(key) ?? []), object]);
    const objectsOf = (targets: readonly Target[]): KubeObject[] => targets.map(({ object }) => object);
    this.#isAutoscaled = createAutoscalerCheck(run, objectsOf(request.targets), objectsOf(request.previous));
  }

  /** For a target that cannot be checked yet: notes the object on `blank` if it exists under any served version. */
  async findLive(blank: Step, discovery: Discovery): Promise<void> {
    const { target } = blank;
    const apiVersion = discovery.findPreferred(groupOf(target.ref.apiVersion), target.ref.kind)?.apiVersion;
    if (!apiVersion || target.role !== 'object') return;
    this.#note(blank, await readIfServed(this.#run, { ...target.ref, apiVersion }));
  }

  /** Notes the live object on `blank`, which is what stands if the dry run is refused. */
  async check(blank: Step, discovery: Discovery): Promise<Step> {
    const run = this.#run;
    const { target } = blank;
    const isRepair = this.#request.mode === 'repair';
    if (isRepair && !discovery.find(target.ref.apiVersion, target.ref.kind))
      return this.#leave(blank, 'its kind is no longer served');
    if (target.role === 'hook') return this.#checkHook(blank);
    try {
      // What is new to the release seldom exists, and its dry run tells that too, which saves the read.
      const isNew = target.role === 'object' && !this.#previous.has(target.key);
      const [trial] = isNew ? await Promise.allSettled([this.#planCreation(target)]) : [];
      if (trial?.status === 'fulfilled' && trial.value.isAbsent) return trial.value;
      this.#note(blank, await run.session.read(target.ref));
      const { live } = blank;
      // These two may have been about an object that has gone since.
      if (!live && trial?.status === 'rejected' && !hasStatus(trial.reason, 409, 422)) throw trial.reason;
      if (!live || live.metadata.deletionTimestamp) return await this.#planAbsent(blank);
      const kept = kindOf(live) === definitionKind && this.#keepDefinition(blank, live);
      if (kept) return kept;
      const context = { run, previous: this.#previous.get(target.key) ?? [], isAutoscaled: this.#isAutoscaled };
      const step = await dryRunPatiently(run, () => planUpdate(target, live, context));
      return isRepair && step.action === 'recreate' && runsOnce(target.ref) ? this.#leave(blank, rerunReason) : step;
    } catch (error) {
      // Someone with rights in one namespace can still use a CRD that an administrator has installed.
      const isDefined = (): boolean =>
        discovery.resources.some((resource) => kindOf(resource) === definedKind(target.object));
      if (target.role !== 'definition' || !hasStatus(error, 403) || !isDefined()) throw error;
      return this.#leave({ ...blank, live: target.object }, 'you have no right to change it');
    }
  }

  #note(blank: Step, live: KubeObject | undefined): void {
    if (!live) return;
    this.#run.secrets.addObject(live);
    blank.live = live;
    if (live.metadata.deletionTimestamp) return;
    blank.action = 'apply';
    if (blank.target.role === 'object') this.#checkOwner(blank.target, live);
  }

  #checkOwner(target: Target, live: KubeObject): void {
    const { release, options } = this.#run;
    const owner = releaseOf(live);
    const wasOurs = this.#previous.has(target.key);
    if (options.takeOwnership || (owner?.namespace === release.namespace && options.siblings?.includes(owner.name)))
      return;
    if (belongsTo(live, release) && (wasOurs || live.metadata.labels?.[managedByLabel] === 'Helm')) return;
    if (!owner && (wasOurs || target.key === namespaceKey(release.namespace))) return;
    const whose =
      owner && !belongsTo(live, release)
        ? `belongs to the release ${releaseKey(owner)}`
        : 'is not part of this release';
    throw new DavitError('owned-elsewhere', `${describeRef(target.ref)} exists and ${whose}`, {
      hint: 'Rename one of the two, or adopt it with --take-ownership (in a resource, takeOwnership: true).',
    });
  }

  async #planAbsent(blank: Step): Promise<Step> {
    const run = this.#run;
    const { target, live } = blank;
    if (this.#request.mode === 'repair') {
      const keepsRunning =
        target.ref.kind === 'Pod' && (textAt(target.object, 'spec', 'restartPolicy') ?? 'Always') === 'Always';
      // Finished Jobs are routinely cleaned up, so this one deserves no warning.
      if (runsOnce(target.ref) && !keepsRunning)
        return { ...blank, live: undefined, action: 'leave', reason: rerunReason };
      if (kindOf(target.ref).startsWith('/PersistentVolume')) {
        return this.#leave({ ...blank, live: undefined }, 'it was deleted, and a new one would be empty');
      }
    }
    if (live) return { ...blank, result: await dryRunPatiently(run, () => checkAsNew(run, target.object)) };
    return this.#planCreation(target);
  }

  #planCreation(target: Target): Promise<Step> {
    return dryRunPatiently(this.#run, () => planCreation(this.#run, target));
  }

  #keepDefinition(blank: Step, live: KubeObject): Step | undefined {
    const { target } = blank;
    const loss = lossFrom(live, target.object);
    if (target.role === 'object') {
      return loss && this.#request.mode !== 'forward' ? this.#leave(blank, `going back would drop ${loss}`) : undefined;
    }
    if (!loss && isAsDefined(live, target.object)) return { ...blank, action: 'none' };
    const shipped = this.#request.shipped?.().find(({ key }) => key === target.key);
    const reason = reasonToKeep(live, target.object, shipped?.object);
    return reason ? this.#leave(blank, reason) : undefined;
  }

  async #checkHook(blank: Step): Promise<Step> {
    try {
      await dryRunPatiently(this.#run, () => checkAsNew(this.#run, blank.target.object));
    } catch (error) {
      // The last run's copy, which is deleted first, may be what fills the quota.
      if (!hasStatus(error, 403) || !error.serverMessage.includes('exceeded quota')) throw error;
    }
    return blank;
  }

  #leave(blank: Step, reason: string): Step {
    this.#run.warn(`${describeRef(blank.target.ref)} is ${blank.live ? 'left as it is' : 'missing'}: ${reason}`);
    return { ...blank, action: 'leave', reason };
  }
}

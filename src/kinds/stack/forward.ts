import { createLimiter } from '../../base/limit.ts';
import { Brake } from '../../graph/brake.ts';
import { defaultConcurrency } from '../../graph/converge.ts';
import {
  type CheckedDeploy,
  checkDeploy,
  countsOnDependencies,
  hasChanges,
  isRenderFailure,
  mayPassLater,
  type Prepared,
  stillHolds,
} from '../../graph/early-check.ts';
import { runInOrder } from '../../graph/order.ts';
import type { DeployOptions } from '../../release/deploy.ts';
import { Rollout } from '../../release/rollout/rollout.ts';
import { type DesiredRelease, type ReleaseProgress, releaseKey } from '../../release/types.ts';
import { baselineOf, Claims, checkDataFollows } from './checks.ts';
import { checkGates, gatesDigest, runGates, showGates } from './gates.ts';
import {
  type Baseline,
  byKey,
  type Entry,
  entryOf,
  knownEntries,
  lastGood,
  merge,
  type OpenEntry,
  type PinnedEntry,
} from './journal.ts';
import { entryFor, type Member, readsCluster, type Stack } from './members.ts';
import { partsOf } from './one-render.ts';
import type { StackRun } from './run.ts';
import type { Part } from './split.ts';
import type { Setback } from './undo.ts';

/** One release on its way. */
interface Step extends Part {
  entry: Entry;
  checked?: CheckedDeploy;
  /** Why it could not be checked. */
  refusal?: { error: unknown };
}

/** One member on its way. Without steps it has yet to be rendered, which takes something that its dependencies make. */
interface Course {
  id: string;
  dependsOn: readonly string[];
  member: Member;
  steps?: Step[];
  refusal?: { error: unknown; desired?: DesiredRelease };
}

/** The forward half of a rollout: checks every member, then deploys each once its dependencies have passed their gates. */
export class Forward {
  /** In the order that they happened. */
  readonly setbacks: Setback[] = [];
  readonly #run: StackRun;
  readonly #stack: Stack;
  readonly #courses: Course[];
  readonly #concurrency: number;
  readonly #brake = new Brake();
  readonly #claims = new Claims();
  readonly #baselines = new Map<string, Baseline>();
  /** By namespace, the releases that objects may move between. */
  readonly #siblings = new Map<string, string[]>();
  /** The latest check of each release. */
  readonly #checks = new Map<string, CheckedDeploy>();
  readonly #warned = new Set<string>();
  /** Unset whenever there is something new that the journal must hold before the next write. */
  #recorded: Promise<void> | undefined;
  #hasBegun = false;

  constructor(run: StackRun, stack: Stack) {
    this.#run = run;
    this.#stack = stack;
    this.#concurrency = run.options.concurrency ?? defaultConcurrency;
    this.#courses = stack.members.map((member) => ({ id: member.id, dependsOn: member.dependsOn, member }));
    for (const entry of run.journal.open ?? []) if (entry.before) this.#baselines.set(releaseKey(entry), entry.before);
    const suspended = new Set(stack.members.flatMap(({ id, node }) => (node.isSuspended ? id : [])));
    run.entries = this.entries();
    for (const entry of merge(run.entries, knownEntries(run.journal))) {
      if (!suspended.has(entry.member)) this.#addSibling(entry);
      else this.#baselines.delete(releaseKey(entry));
    }
    for (const member of stack.members) {
      this.#claims.release(entryFor(member));
      showGates(run, member, 'Pending');
    }
  }

  /** The releases of the spec, as far as they are known yet. */
  entries(): Entry[] {
    const known = knownEntries(this.#run.journal);
    return this.#courses.flatMap(({ member, steps }) => {
      if (steps) return steps.map(({ entry }) => entry);
      const subcharts = member.node.isSuspended
        ? known.filter((entry) => entry.member === member.id && entry.subchart)
        : [];
      return [
        ...subcharts.map(entryOf),
        entryFor(member, { desired: member.node.release, dependsOn: subcharts.map(releaseKey) }),
      ];
    });
  }

  /** The revision that each release has come to. A suspended member keeps the one that it had. */
  revisions(): PinnedEntry[] {
    const good = byKey(lastGood(this.#run.journal));
    return this.entries().flatMap((entry) => {
      const revision = this.#run.stateOf(entry).revision ?? good.get(releaseKey(entry))?.revision;
      return revision ? { ...entry, revision } : [];
    });
  }

  /** Records where every release stands, unless the journal has that already. It comes before each write. */
  record(): Promise<void> {
    this.#run.signal.throwIfAborted();
    return (this.#recorded ??= this.#writeBaselines());
  }

  /** Fetches, renders and dry-runs every member side by side. It makes no write. */
  async check(): Promise<void> {
    const run = this.#run;
    const inTurn = createLimiter(this.#concurrency);
    const active = this.#courses.filter(({ member }) => !member.node.isSuspended);
    const checkOne = async (course: Course): Promise<void> => {
      await this.#render(course);
      const early = (step: Step): Promise<void> =>
        this.#check(course, step, course.dependsOn.length + step.dependsOn.length > 0);
      await Promise.all((course.steps ?? []).map(early));
    };
    await Promise.all(active.map((course) => inTurn(() => checkOne(course))));
    run.entries = this.entries();
    const changing = new Set<string>();
    for (const course of this.#courses) {
      const awaitsDependencies = course.dependsOn.some((id) => changing.has(id));
      if ((await this.#judge(course, awaitsDependencies)) || awaitsDependencies) changing.add(course.id);
    }
    run.signal.throwIfAborted();
  }

  async deploy(): Promise<void> {
    const changed = new Set<string>();
    const deployOne = async (course: Course): Promise<void> => {
      const haveDependenciesChanged = course.dependsOn.some((id) => changed.has(id));
      if ((await this.#deployMember(course, haveDependenciesChanged)) || haveDependenciesChanged)
        changed.add(course.id);
    };
    const settled = await runInOrder(this.#courses, deployOne, {
      concurrency: this.#concurrency,
      signal: this.#run.signal,
    });
    this.#run.signal.throwIfAborted();
    for (const [{ member }, result] of settled)
      if (result.status === 'failed') this.#fail(entryFor(member), result.error);
  }

  /** Drops the checks whose turn never came. Each would hold its run, and the manifest with it, for good. */
  close(): void {
    for (const checked of this.#checks.values()) checked.drop();
  }

  /** Fails a member for a refusal that no change to its dependencies can mend. Tells whether the member may change. */
  async #judge(course: Course, awaitsDependencies: boolean): Promise<boolean> {
    const { member, steps = [], refusal } = course;
    const refuse = (entry: Entry, error: unknown, desired: DesiredRelease | undefined, mayWait: boolean): void => {
      const mayBeValues = readsCluster(member) && isRenderFailure(error);
      if (!mayWait || !(mayBeValues || mayPassLater(error, desired)))
        this.setbacks.push({ entry, failure: this.#run.fail(entry, error) });
    };
    if (refusal) refuse(entryFor(member), refusal.error, refusal.desired, awaitsDependencies);
    let changes = refusal !== undefined;
    for (const step of steps) {
      const mayWait = awaitsDependencies || (changes && step.dependsOn.length > 0);
      if (!mayWait && step.checked && countsOnDependencies(step.checked.prepared))
        await this.#check(course, step, false);
      if (step.refusal) refuse(step.entry, step.refusal.error, step.desired, mayWait);
      changes ||= !step.checked || hasChanges(step.checked.prepared);
    }
    return changes;
  }

  async #render(course: Course): Promise<void> {
    const { member } = course;
    const run = this.#run;
    let desired: DesiredRelease | undefined;
    try {
      desired = await member.node.resolve();
      const [parts] = await Promise.all([
        partsOf(run.session, member, desired, run.signal),
        course.steps || checkGates(run, member),
      ]);
      const steps = parts.map((part) => ({ ...part, entry: entryFor(member, part) }));
      for (const { entry } of steps) this.#claims.release(entry);
      for (const { entry } of steps) this.#addSibling(entry);
      Object.assign(course, { steps, refusal: undefined });
    } catch (error) {
      course.refusal = { error, desired };
    }
  }

  async #check({ member }: Course, step: Step, awaitsDependencies: boolean): Promise<void> {
    const options = this.#optionsFor(member, step.entry, awaitsDependencies);
    this.#checks.get(releaseKey(step.entry))?.drop();
    try {
      const checked = await checkDeploy(this.#run.session, step.desired, options);
      this.#checks.set(releaseKey(step.entry), checked);
      if (!options.takeOwnership) {
        this.#claims.objects(step.entry, checked.prepared);
        checkDataFollows(step.entry, checked.prepared);
      }
      this.#noteBaseline(step.entry, checked.prepared);
      Object.assign(step, { checked, refusal: undefined });
    } catch (error) {
      Object.assign(step, { checked: undefined, refusal: { error } });
    }
  }

  /** Tells whether anything was written. */
  async #deployMember(course: Course, haveDependenciesChanged: boolean): Promise<boolean> {
    const run = this.#run;
    const { member } = course;
    if (member.node.isSuspended) {
      for (const entry of run.entries) if (entry.member === member.id) run.skip(entry, 'Suspended', 'suspended');
      return false;
    }
    if (this.setbacks.length > 0) return false;
    const dependsOnCluster = readsCluster(member) || member.fields.subcharts.length > 0;
    if (course.refusal || (haveDependenciesChanged && dependsOnCluster)) {
      await this.#render(course);
      if (course.refusal) return this.#fail(entryFor(member), course.refusal.error);
      run.entries = this.entries();
    }
    const steps = course.steps as Step[];
    let hasChanged = false;
    const deployOne = async (step: Step): Promise<void> => {
      if (this.setbacks.length > 0) return;
      const isStale = haveDependenciesChanged || (hasChanged && step.dependsOn.length > 0);
      const deploy = async () => {
        if (!step.checked || !stillHolds(step.checked, step.entry, isStale)) await this.#check(course, step, false);
        if (!step.checked) throw step.refusal?.error;
        this.#checks.delete(releaseKey(step.entry));
        return step.checked.finish((prepared) => this.#beforeWrite(step.entry, prepared));
      };
      await run.track(step.entry, { during: 'Progressing', after: 'Succeeded' }, deploy).then(
        ({ action }) => (hasChanged ||= action !== 'none'),
        (error: unknown) => this.#fail(step.entry, error),
      );
      step.checked = undefined;
    };
    await runInOrder(steps, deployOne, { concurrency: this.#concurrency, signal: run.signal });
    if (member.gates.length > 0 && this.setbacks.length === 0) await this.#passGates(member, steps);
    return hasChanged;
  }

  async #passGates(member: Member, steps: readonly Step[]): Promise<void> {
    const run = this.#run;
    const entries = steps.map(({ entry }) => entry);
    const digest = await gatesDigest(run, member, entries);
    if (run.journal.passed[member.id] === digest) return void showGates(run, member, 'Succeeded');
    const parent = entries.at(-1) as Entry;
    try {
      await this.record();
      await run.trackGates(parent, () => runGates(run, member, entries, this.#brake.signal));
      run.journal.passed[member.id] = digest;
      await run.save();
    } catch (error) {
      this.#fail(parent, error);
    }
  }

  async #beforeWrite(entry: Entry, prepared: Prepared): Promise<void> {
    this.#noteBaseline(entry, prepared);
    // Restoring an object that has drifted changes no revision, so there is nothing to go back to.
    if (prepared instanceof Rollout || prepared.state) await this.record();
  }

  #noteBaseline(entry: Entry, prepared: Prepared): void {
    const known = this.#baselines.get(releaseKey(entry));
    const baseline = baselineOf(entry, prepared, known);
    if (baseline !== known) this.#recorded = undefined;
    this.#baselines.set(releaseKey(entry), baseline);
  }

  async #writeBaselines(): Promise<void> {
    const run = this.#run;
    const { journal } = run;
    const wanted = run.entries.map(
      (entry): OpenEntry => ({ ...entry, before: this.#baselines.get(releaseKey(entry)) }),
    );
    journal.open = merge(wanted, journal.open);
    if (this.#hasBegun) return run.save();
    this.#hasBegun = true;
    journal.rollout++;
    await run.enter('Progressing', `Rollout ${journal.rollout} is under way.`);
  }

  #optionsFor({ node }: Member, entry: Entry, awaitsDependencies: boolean): DeployOptions {
    const options = this.#run.optionsFor(entry, node.options);
    // A release may be checked twice, and long before its turn.
    const onProgress = (event: ReleaseProgress): void => {
      const text = `${releaseKey(entry)} ${event.message}`;
      if (event.phase === 'checking' || (event.phase === 'warning' && this.#warned.has(text))) return;
      if (event.phase === 'warning') this.#warned.add(text);
      options.onProgress?.(event);
    };
    return this.#brake.attach({
      ...options,
      onProgress,
      awaitsDependencies,
      siblings: this.#siblings.get(entry.namespace),
    });
  }

  #addSibling({ name, namespace }: Entry): void {
    const names = this.#siblings.get(namespace) ?? [];
    if (!names.includes(name)) names.push(name);
    this.#siblings.set(namespace, names);
  }

  #fail(entry: Entry, error: unknown): false {
    const run = this.#run;
    if (run.signal.aborted || (this.#brake.signal.aborted && error === this.#brake.signal.reason)) {
      run.skip(entry, 'Stopped', 'it was stopped');
      return false;
    }
    this.setbacks.push({ entry, failure: run.fail(entry, error) });
    // What is under way would only be undone. With no undo to come, it is better left to finish.
    if (this.#stack.resource.spec.rollbackOnFailure) this.#brake.pull(`${entry.member} failed`);
    return false;
  }
}

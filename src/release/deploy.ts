import { DavitError, messageOf } from '../base/error.ts';
import type { Discovery } from '../kube/types.ts';
import { unlessAborted } from '../kube/waiting.ts';
import { isEqual } from './objects/compare.ts';
import type { Work } from './objects/work.ts';
import { awaitReady } from './readiness/wait.ts';
import { type LoadedRevision, pendingRecord, type ReleaseRecord, type RevisionState } from './records/record.ts';
import { systemLabels } from './records/secret.ts';
import type { StoredRevision } from './records/store.ts';
import { answersOf, digestOf, inputsOf } from './render/digest.ts';
import { renderAsStored } from './render/as-stored.ts';
import { describeRegenerated, findRegenerated, keepLiveValues, type Regenerated } from './render/generated.ts';
import { ClusterRender } from './render/with-cluster.ts';
import { rollbackRelease } from './rollback.ts';
import { closeRevisions } from './rollout/history.ts';
import { isNamespaceMissing, namespaceNotFound } from './rollout/namespace.ts';
import { planRepair, repair } from './rollout/repair.ts';
import { Rollout, RolloutFailure } from './rollout/rollout.ts';
import { checkManager } from './rollout/manager.ts';
import { contend, noStanding, readStanding, type Standing } from './rollout/standing.ts';
import type { Run } from './run.ts';
import { withoutValues } from './secret-values.ts';
import type { Session } from './session.ts';
import {
  type DesiredRelease,
  type Manager,
  type ReleaseRef,
  type ReleaseResult,
  type RunOptions,
  releaseKey,
} from './types.ts';
import { uninstallRelease } from './uninstall.ts';

export interface DeployOptions extends RunOptions {
  /** `converge`, the default, makes a revision only if something changed. The others are Helm's commands. */
  intent?: 'converge' | 'install' | 'upgrade' | 'upgrade-or-install';
  /** Lets an upgrade build on the revision before it, as `--reuse-values` does. */
  inherit?: (previous: LoadedRevision) => DesiredRelease;
  rollbackOnFailure?: boolean;
  /** Removes what a failed install made. Its data, and the objects that it adopted, stay. */
  uninstallOnFailure?: boolean;
  /** Run the chart's tests after the last hooks, so that a test that fails fails the revision. */
  runTests?: boolean;
  /** With `leave`, the objects of a revision that stands are neither restored nor waited for. Default: `repair`. */
  whenCurrent?: 'repair' | 'leave';
  /** The record was lost but the objects are live, so every generated Secret keeps its live values. */
  rebuildsRecord?: boolean;
  /** For a plan, made while the releases that this one depends on still have changes to come. */
  awaitsDependencies?: boolean;
}

/** The newest revision stands, so at most its objects need restoring. */
export interface Current {
  work: Work;
  revision: StoredRevision;
  standing: Standing;
  /** What to note on the record, when it is adopted or changes hands. */
  state?: RevisionState;
}

interface Situation {
  run: Run;
  desired: DesiredRelease;
  standing: Standing;
  discovery: Discovery;
  manager: Manager | undefined;
  options: DeployOptions;
}

function chooseAction({ desired, standing, options: { intent } }: Situation): 'install' | 'upgrade' {
  const { good, head, isInstalled } = standing;
  if (intent === 'install' && good) {
    throw new DavitError('release-exists', `cannot reuse a name that is still in use: ${releaseKey(desired)}`, {
      hint: 'Use `davit upgrade`, or `davit upgrade --install` for both.',
    });
  }
  if (intent === 'upgrade' && !isInstalled) {
    throw new DavitError('release-not-found', `"${desired.name}" has no deployed releases in ${desired.namespace}`, {
      hint: 'Pass --install to install it.',
    });
  }
  // Helm upgrades a release whose install failed. A declared one is installed again, so that its install hooks run.
  const isHelmUpgrade = intent?.startsWith('upgrade') && isInstalled && head?.status !== 'pending-install';
  return good || isHelmUpgrade ? 'upgrade' : 'install';
}

function recordLabels(
  { labels = {} }: DesiredRelease,
  earlier: Record<string, string> | undefined,
): Record<string, string> {
  const reserved = Object.keys(labels).find((key) => systemLabels.includes(key));
  if (reserved) throw new DavitError('reserved-label', `the label ${reserved} is reserved for the release's record`);
  return Object.fromEntries(Object.entries({ ...earlier, ...labels }).filter(([, value]) => value !== 'null'));
}

/** Whether a record that has no digest was made from this chart and these values. */
export function hasSameInputs({ chart, config }: ReleaseRecord, desired: DesiredRelease): boolean {
  const { name, version } = desired.chart.metadata;
  return chart.metadata.name === name && chart.metadata.version === version && isEqual(config ?? {}, desired.values);
}

async function standsAsItIs(
  { run, standing, discovery, manager, options }: Situation,
  adopted?: RevisionState,
): Promise<Current> {
  const revision = standing.head as StoredRevision;
  const state = adopted ?? (isEqual(manager, revision.state.manager) ? undefined : { ...revision.state, manager });
  const manifest = options.whenCurrent === 'leave' ? '' : revision.record.manifest;
  const work = await planRepair(run, discovery, { ...revision, record: { ...revision.record, manifest } });
  return { work, revision, standing, state };
}

/** Works out what a deploy has to do, and checks it. It makes no write. */
export async function prepareDeploy(
  run: Run,
  wanted: DesiredRelease,
  options: DeployOptions,
  mode: 'wait' | 'peek',
): Promise<Rollout | Current> {
  run.secrets.addValues(wanted.values, wanted.secretPaths);
  const [lacksNamespace, found, discovery] = await Promise.all([
    isNamespaceMissing(run, mode),
    readStanding(run, mode),
    run.kube.discover(run.call),
  ]);
  const standing =
    lacksNamespace && (wanted.storageNamespace ?? wanted.namespace) === wanted.namespace ? noStanding() : found;
  const { head, good } = standing;
  const situation = { run, desired: wanted, standing, discovery, options, manager: await checkManager(run, standing) };
  const action = chooseAction(situation);
  if (lacksNamespace && !wanted.createNamespace) throw namespaceNotFound(wanted.namespace);
  const previous = action === 'upgrade' ? (good ?? head) : undefined;
  const desired = (previous && options.inherit?.(previous)) ?? wanted;
  if (desired !== wanted) run.secrets.addValues(desired.values, desired.secretPaths);

  const renders = new ClusterRender(run, desired, discovery);
  const known = head?.state.digest;
  const hasSameDigest = known?.inputs === inputsOf(desired);
  const mayStand = (options.intent ?? 'converge') === 'converge' && head?.status === 'deployed';
  if (mayStand && hasSameDigest && known.answers === (await answersOf(renders, desired, known)))
    return standsAsItIs(situation);
  const mayAgree = mayStand && (known ? hasSameDigest : hasSameInputs(head.record, desired));
  const agreed = mayAgree && (await renderAsStored(renders, head.record));
  if (agreed && known) return standsAsItIs(situation);
  if (agreed) {
    const digest = await digestOf(renders, desired, agreed);
    return standsAsItIs(situation, { digest, manager: situation.manager, secretPaths: desired.secretPaths });
  }

  run.progress('checking', `${desired.chart.metadata.name} ${desired.chart.metadata.version}`);
  const resumed = hasSameDigest && head?.status === `pending-${action}` && head.holder ? head : undefined;
  const version = resumed?.version ?? (standing.revisions.at(-1)?.version ?? 0) + 1;
  const pass = { revision: version, isUpgrade: action === 'upgrade' };
  const render = await renders.render(pass).catch((error: unknown) => {
    throw withoutValues(error, desired);
  });
  const state = {
    digest: await digestOf(renders, desired, render),
    manager: situation.manager,
    // Helm's commands know of no such paths, but may carry the values forward.
    secretPaths: desired.secretPaths ?? previous?.state.secretPaths,
  };

  let { rendered } = render;
  for (const warning of rendered.warnings) run.warn(warning);
  // A warning costs a render, so an upgrade leaves those to the plan, and looks only for a password that it must keep.
  const find = (deployed?: ReleaseRecord): Promise<Regenerated[]> | [] =>
    resumed || lacksNamespace ? [] : findRegenerated(run, renders, rendered, pass, deployed);
  const atStake = await find(good?.record);
  const kept = atStake.filter(({ guardsData }) => guardsData || options.rebuildsRecord);
  const regenerated = good && mode === 'peek' ? await find() : atStake;
  if (kept.length > 0) rendered = keepLiveValues(rendered, kept, desired.namespace);
  for (const secret of regenerated.filter(({ target }) => !kept.some((other) => other.target.key === target.key))) {
    run.warn(`the chart generates ${describeRegenerated(secret)} anew, so this ${action} replaces what is there`);
  }

  const firstDeployed = previous?.record.info.first_deployed;
  const record = resumed?.record ?? pendingRecord(desired, rendered, { ...pass, firstDeployed });
  return Rollout.prepare(run, {
    action,
    standing,
    discovery,
    record,
    state,
    labels: recordLabels(desired, previous && head?.labels),
    documents: resumed ? undefined : rendered.documents,
    crds: desired.skipCrds ? [] : rendered.crds,
    isNamespaceMissing: lacksNamespace,
    awaitsDependencies: options.awaitsDependencies,
    runTests: options.runTests,
    success: options.description ?? (action === 'install' ? 'Install complete' : 'Upgrade complete'),
  });
}

async function keepCurrent(run: Run, { work, revision, standing, state }: Current): Promise<ReleaseResult> {
  const noted = state ? await run.session.records.update(revision, { state }, run.call) : revision;
  await closeRevisions(
    run,
    standing,
    standing.revisions.slice(0, -1).filter(({ status }) => status === 'deployed'),
  );
  await repair(run, work, noted);
  if (run.options.wait) await awaitReady(run, work.liveObjects(), 'ready');
  return run.result(run.changes.some(({ change }) => change !== 'missing') ? 'repair' : 'none', noted);
}

/** Restores the objects of the newest revision, if it is deployed. It needs neither the chart nor the values. */
export function repairRelease(session: Session, release: ReleaseRef, options: RunOptions = {}): Promise<ReleaseResult> {
  return contend(session, release, options, async (run) => {
    const current = await prepareRepair(run, 'wait');
    return current ? keepCurrent(run, current) : run.result('none', undefined);
  });
}

export async function prepareRepair(run: Run, mode: 'wait' | 'peek'): Promise<Current | undefined> {
  const [standing, discovery] = await Promise.all([readStanding(run, mode), run.kube.discover(run.call)]);
  await checkManager(run, standing);
  const revision = standing.head;
  return revision?.status === 'deployed'
    ? { work: await planRepair(run, discovery, revision), revision, standing }
    : undefined;
}

/** Undoes a failed rollout as far as the options ask. Gives a sentence on what became of the release. */
async function undo(run: Run, { request, adopted }: Rollout, options: DeployOptions): Promise<string | undefined> {
  const { good } = request.standing;
  // Like Helm's --atomic, it goes on after an interrupt.
  const signal = run.signal.aborted ? undefined : options.signal;
  const settings = { ...options, signal, description: undefined, onlyAfter: request.record.version, spare: adopted };
  if (request.action === 'upgrade' && good && options.rollbackOnFailure) {
    run.progress('rolling-back', `to revision ${good.version}`);
    await rollbackRelease(run.session, run.release, { ...settings, revision: good.version });
    return `The release was rolled back to revision ${good.version}.`;
  }
  if (request.action !== 'install' || !options.uninstallOnFailure) return undefined;
  await uninstallRelease(run.session, run.release, { ...settings, deleteData: false });
  return 'The release was uninstalled.';
}

/** Makes the writes that `prepareDeploy` has worked out in the same run. */
export async function finishDeploy(
  run: Run,
  prepared: Rollout | Current,
  options: DeployOptions,
): Promise<ReleaseResult> {
  if (!(prepared instanceof Rollout)) return keepCurrent(run, prepared);
  try {
    return run.result(prepared.request.action, await prepared.execute());
  } catch (error) {
    // Whoever stops a declared release may have a newer wish, which a rollback would only delay.
    const isDeclared = (options.intent ?? 'converge') === 'converge';
    if (!(error instanceof RolloutFailure) || (run.signal.aborted && isDeclared)) throw error;
    const outcome = await undo(run, prepared, options).catch(
      (problem: unknown) => `Undoing it failed too: ${messageOf(problem)}`,
    );
    throw outcome ? new DavitError(error.code, `${error.message}\n${outcome}`, { hint: error.hint }) : error;
  }
}

/** Installs or upgrades a release, or restores its objects if its newest revision is the one wanted. */
export function deployRelease(
  session: Session,
  desired: DesiredRelease,
  options: DeployOptions = {},
): Promise<ReleaseResult> {
  return contend(session, desired, options, async (run) => {
    const prepared = await unlessAborted(prepareDeploy(run, desired, options, 'wait'), run.signal);
    return finishDeploy(run, prepared, options);
  });
}

import { DavitError } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { DEFAULT_KUBE_VERSION } from '../../chart/objects/capabilities.ts';
import { failureOf, type ProgressEvent, type ReleaseNode } from '../../graph/converge.ts';
import type { Session } from '../../release/session.ts';
import { releaseKey } from '../../release/types.ts';
import { skipRequirementsAnnotation } from '../../spec/addon.ts';
import { listWords } from '../../spec/fields.ts';
import {
  type Expansion,
  type ExpansionOptions,
  failureIn,
  type Operation,
  plainGraph,
  type Report,
} from '../expansion.ts';
import { awaitSources } from './await-sources.ts';
import { checkKubeBlocksVersion, clustersUsing } from './kubeblocks.ts';
import { unmappedSettings } from './mapping.ts';
import { type Addon, addonNode } from './node.ts';
import { chooseSettings, factsOf, unmetRequirements } from './selectors.ts';
import { type AddonState, isSwitchedOn, observe, type Phase, whyOff } from './state.ts';

interface Result {
  action: string;
  warnings: string[];
}

/** One run, or plan, of an add-on. */
interface Turn<T> {
  session: Session;
  addon: Addon;
  state: AddonState;
  options: ExpansionOptions;
  operations: Operations<T>;
}

interface Operations<T> {
  deploy(node: ReleaseNode): Operation<T>;
  uninstall: Operation<T>;
  isPlan: boolean;
}

const mostNamed = 5;

function requirementsError(unmet: string): DavitError {
  return new DavitError('requirements-not-met', `this cluster does not meet its requirements: ${unmet}`, {
    hint: `To enable it all the same, annotate it with ${skipRequirementsAnnotation}: "true".`,
  });
}

/** Runs `task` under a passing phase. The Events tell of real work only, since most runs find nothing to do. */
async function transition<T extends Result>(
  { options, state, addon }: Turn<T>,
  phases: { during: Phase; after: Phase },
  task: (options: ExpansionOptions) => Promise<Report<T>>,
): Promise<Report<T>> {
  const { spec } = addon.resource;
  const isEnabling = phases.after === 'Enabled';
  const chosen = isEnabling && state.profile ? { profile: state.profile, settings: state.settings } : {};
  const statusAt = (phase: Phase, message?: string): JsonObject =>
    ({ phase, ...chosen, ...(message && { message }) }) as JsonObject;
  const how = chosen.profile ? ` with the profile ${chosen.profile}` : '';
  const cause = isEnabling && spec.enabled === undefined && !state.recorded ? ' automatically' : '';
  const tell = (phase: Phase): string =>
    `it is ${phase === phases.during ? 'being ' : ''}${phases.after.toLowerCase()}${cause}${how}`;
  const record = (phase: Phase): void => options.onEvent?.({ type: 'Normal', reason: phase, message: tell(phase) });
  let hasBegun = false;
  const onProgress = (event: ProgressEvent): void => {
    if (!hasBegun && ['hook', 'applying', 'deleting'].includes(event.phase)) {
      hasBegun = true;
      record(phases.during);
    }
    options.onProgress?.(event);
  };
  options.onStatus?.(statusAt(phases.during));
  const report = await task({ ...options, onProgress }).catch(
    (error: unknown): Report<T> => ({ releases: [], failure: failureOf(error) }),
  );
  const failure = failureIn(report);
  if (failure)
    return {
      ...report,
      status: statusAt(isEnabling && failure.code !== 'reference-not-found' ? 'Failed' : phases.during),
    };
  if (hasBegun) record(phases.after);
  return { ...report, status: statusAt(phases.after, tell(phases.after)) };
}

function enable<T extends Result>(turn: Turn<T>): Promise<Report<T>> {
  const { session, addon, state, operations } = turn;
  return transition(turn, { during: 'Enabling', after: 'Enabled' }, async (options) => {
    if (state.unmet) throw requirementsError(state.unmet);
    await checkKubeBlocksVersion(session.kube, addon, { signal: options.signal });
    const node = addonNode(addon, state.settings);
    // A controller has its own watches, and gives up its turn meanwhile.
    if (!operations.isPlan && addon.manager.via === 'command') await awaitSources(session, addon, node, options);
    const report = await operations.deploy(node)(session, options);
    const unmapped = unmappedSettings(state.settings, addon.resource.spec.mapping);
    const [outcome] = report.releases;
    if (unmapped.length > 0 && outcome?.status === 'succeeded') {
      const message = `these settings have no path in spec.mapping, and so no effect: ${unmapped.join(', ')}`;
      outcome.result.warnings.push(message);
      options.onProgress?.({ release: node.release, phase: 'warning', message });
    }
    return report;
  });
}

function disable<T extends Result>(turn: Turn<T>): Promise<Report<T>> {
  const { session, addon, operations } = turn;
  return transition(turn, { during: 'Disabling', after: 'Disabled' }, async (options) => {
    const found = await Promise.all([
      options.findDependants?.() ?? [],
      clustersUsing(session.kube, addon, { signal: options.signal }),
    ]);
    const users = found.flat();
    if (users.length === 0) return operations.uninstall(session, options);
    const more = users.length > mostNamed ? [`${users.length - mostNamed} more`] : [];
    throw new DavitError(
      'in-use',
      `it is not disabled while it is used by ${listWords([...users.slice(0, mostNamed), ...more], 'and')}`,
      {
        hint: 'Remove what uses it first.',
      },
    );
  });
}

function operation<T extends Result>(addon: Addon, operations: Operations<T>, isRemoval: boolean): Operation<T> {
  return async (session, options) => {
    const state = await observe(session, addon, options.signal);
    const turn = { session, addon, state, options, operations };
    if (state.isOn && !isRemoval) return enable(turn);
    if (state.recorded) return disable(turn);
    const message = isRemoval ? 'it is not installed' : whyOff(addon.resource.spec, state.unmet);
    const report = isRemoval && state.hasOnlyHistory ? await operations.uninstall(session, options) : { releases: [] };
    return { ...report, status: { phase: 'Disabled', message } };
  };
}

/** Without a cluster, nothing counts as installed, and `--kube-version` stands in for the server's. */
function offlineNodes(addon: Addon): ReleaseNode[] {
  const { resource, references, manager } = addon;
  const facts = factsOf(references.kubeVersion || DEFAULT_KUBE_VERSION, references.cloudProvider);
  const unmet = unmetRequirements(resource, facts);
  const isOn = isSwitchedOn(resource.spec, false, unmet);
  const remark = isOn ? unmet && `would be refused: ${unmet}` : `is left out: ${whyOff(resource.spec, unmet)}`;
  if (remark) references.onUnreadable?.(`Addon ${releaseKey(manager)} ${remark}`);
  return isOn ? [addonNode(addon, chooseSettings(resource.spec, facts).settings)] : [];
}

export function expandAddon(addon: Addon): Expansion {
  const plain = plainGraph([addonNode(addon, {})]);
  const offline = { offlineNodes: async () => offlineNodes(addon) };
  if (addon.resource.spec.suspend) return { ...plain, ...offline };
  const real = { deploy: (node: ReleaseNode) => plainGraph([node]).apply, uninstall: plain.remove, isPlan: false };
  const planned = {
    deploy: (node: ReleaseNode) => plainGraph([node]).plan,
    uninstall: plain.planRemoval,
    isPlan: true,
  };
  return {
    nodes: plain.nodes,
    ...offline,
    isOff: async (session, signal) => !(await observe(session, addon, signal)).isOn,
    apply: operation(addon, real, false),
    remove: operation(addon, real, true),
    plan: operation(addon, planned, false),
    planRemoval: operation(addon, planned, true),
  };
}

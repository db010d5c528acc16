import { objectKey } from '../../kube/refs.ts';
import type { ReleaseStatus } from '../../release/records/record.ts';
import type { Session } from '../../release/session.ts';
import { releaseKey } from '../../release/types.ts';
import type { AddonSpec } from '../../spec/addon.ts';
import { type Addon, addonNode } from './node.ts';
import { type Choice, chooseSettings, factsOf, unmetRequirements } from './selectors.ts';

export type Phase = 'Enabling' | 'Enabled' | 'Disabling' | 'Disabled' | 'Failed';

export interface AddonState extends Choice {
  /** The requirements that the cluster fails. */
  unmet: string | undefined;
  /** Of the newest revision. Absent if there is none, or if the release belongs to another resource. */
  recorded: ReleaseStatus | undefined;
  /** It was uninstalled, and its records were kept. */
  hasOnlyHistory: boolean;
  isOn: boolean;
}

/** Only `enabled: false` turns off what runs: neither a field that is left out nor a change of the cluster does. */
export function isSwitchedOn(
  { enabled, autoInstall }: AddonSpec,
  isRunning: boolean,
  unmet: string | undefined,
): boolean {
  return enabled ?? (isRunning || (autoInstall && !unmet));
}

export function whyOff({ enabled, autoInstall }: AddonSpec, unmet: string | undefined): string {
  if (enabled === false) return 'it is disabled';
  return autoInstall && unmet ? `it is not installed here, since ${unmet}` : 'it has not been enabled';
}

export async function observe(session: Session, addon: Addon, signal: AbortSignal | undefined): Promise<AddonState> {
  const { resource, references, manager } = addon;
  const { release } = addonNode(addon, {});
  const [discovery, { revisions }] = await Promise.all([
    session.kube.discover({ signal }),
    session.records.history(release),
  ]);
  const facts = factsOf(discovery.kubeVersion, references.cloudProvider, discovery.majorMinor);
  const unmet = unmetRequirements(resource, facts);
  const head = revisions.at(-1);
  const isOurs = objectKey(head?.state.manager ?? manager) === objectKey(manager);
  const isUninstalled = head?.status === 'uninstalled';
  const recorded = isOurs && !isUninstalled ? head?.status : undefined;
  const isRunning = recorded ? recorded !== 'uninstalling' : !!references.lostRecords?.has(releaseKey(release));
  return {
    ...chooseSettings(resource.spec, facts),
    unmet,
    recorded,
    hasOnlyHistory: isOurs && isUninstalled,
    isOn: isSwitchedOn(resource.spec, isRunning, unmet),
  };
}

/** The phase that the release's records tell, where no controller reports one. */
export function phaseOf({ recorded }: AddonState): Phase {
  if (recorded === undefined) return 'Disabled';
  if (recorded.startsWith('pending-')) return 'Enabling';
  if (recorded === 'uninstalling') return 'Disabling';
  return recorded === 'deployed' ? 'Enabled' : 'Failed';
}

import { parseDuration } from '../base/duration.ts';
import { valueAt } from '../base/json.ts';
import type { Phase } from '../kinds/addon/state.ts';
import type { KubeObject } from '../kube/types.ts';
import { type AddonSpec, skipRequirementsAnnotation } from '../spec/addon.ts';
import type { ManagedKind } from './kinds.ts';
import { type Status, storedForm } from './status.ts';

/** The phase in the situations that the add-on's own run does not get to see. */
function phaseBefore({ conditions }: Status, object: KubeObject): Phase | undefined {
  if (object.metadata.deletionTimestamp) return 'Disabling';
  const ready = conditions.find(({ type }) => type === 'Ready');
  if (ready?.status !== 'False' || ready.reason === 'Unhealthy') return undefined;
  if (conditions.some(({ type }) => type === 'Stalled')) return 'Failed';
  if (valueAt(object, 'spec', 'enabled') === false) return 'Disabling';
  return ['Progressing', 'DependencyNotReady', 'ReferenceNotFound'].includes(ready.reason) ? 'Enabling' : 'Failed';
}

export const addonTraits: Pick<ManagedKind, 'versionOf' | 'presentStatus'> = {
  versionOf: ({ metadata }) => `${metadata.generation} ${metadata.annotations?.[skipRequirementsAnnotation]}`,
  presentStatus(status, object) {
    const phase = phaseBefore(status, object);
    const { message: _message, ...details } = status.details;
    // The Ready condition has the message.
    return storedForm({ ...status, details: phase ? { ...details, phase } : details });
  },
};

/** No watch tells of a new version of the cluster, or of a values file on the web. */
export function addonResyncMs({ valuesUrls, requirements, profiles, interval }: AddonSpec): number | undefined {
  const looksOutside = [valuesUrls, requirements, ...profiles.map(({ selectors }) => selectors)].flat().length > 0;
  return looksOutside ? parseDuration(interval) : undefined;
}

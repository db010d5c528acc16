import { requestAnnotation } from '../kinds/app/requests.ts';
import type { ManagedKind } from './kinds.ts';
import { storedForm } from './status.ts';

export const appTraits: Pick<ManagedKind, 'versionOf' | 'presentStatus'> = {
  // A request to cancel has to end the run that is under way.
  versionOf: ({ metadata }) => `${metadata.generation} ${metadata.annotations?.[requestAnnotation]}`,
  presentStatus(status) {
    // It is worded for a terminal. The Ready condition and the other fields say the same.
    const { message: _message, ...details } = status.details;
    return storedForm({ ...status, details });
  },
};

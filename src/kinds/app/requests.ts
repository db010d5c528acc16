import { stringifyJson, textAt } from '../../base/json.ts';
import { sha256 } from '../../source/digest.ts';
import type { AppResource } from '../../spec/app.ts';
import { apiGroup, reconcileAnnotation } from '../../spec/fields.ts';

/** On an App, it asks the controller to set the spec aside: `cancel` or `rollback`, a wish's digest, and the time. */
export const requestAnnotation = `${apiGroup}/app-request`;

type AppAction = 'cancel' | 'rollback';

/** Changes with all that asks for a new try: another spec, or a request to reconcile. A stop is not that. */
export function wishDigestOf({ metadata, spec }: AppResource): string {
  const { stopped: _stopped, suspend: _suspend, ...wish } = spec;
  return sha256(stringifyJson([metadata.uid, textAt(metadata.annotations, reconcileAnnotation), wish])).slice(0, 16);
}

export function requestFor(action: AppAction, resource: AppResource): string {
  return `${action} ${wishDigestOf(resource)} ${new Date().toISOString()}`;
}

/** The request that holds, which is one made since the wish last changed. */
export function standingRequest(resource: AppResource): { action: AppAction; text: string } | undefined {
  const text = textAt(resource.metadata.annotations, requestAnnotation) ?? '';
  const [action, digest] = text.split(' ');
  return (action === 'cancel' || action === 'rollback') && digest === wishDigestOf(resource)
    ? { action, text }
    : undefined;
}

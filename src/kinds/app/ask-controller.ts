// What `davit app` does for an App that a controller manages: it changes the resource, and hears the answer.
import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import type { AppCommand } from './by-name.ts';
import { requestAnnotation, requestFor } from './requests.ts';
import type { Removal } from './uninstall.ts';
import { isKindNotServed } from '../../kube/errors.ts';
import { describeRef, refOf } from '../../kube/refs.ts';
import type { Kube, KubeObject } from '../../kube/types.ts';
import type { Session } from '../../release/session.ts';
import type { AppResource } from '../../spec/app.ts';
import { apiVersion, reconcileAnnotation } from '../../spec/fields.ts';
import { parseResource } from '../../spec/resources.ts';
import { awaitVerdict, conditionsIn } from '../requests.ts';

/** The reason of the `Ready` condition that shows each command done. */
const doneReasons = { stop: 'Stopped', resume: 'Deployed', rollback: 'RolledBack', cancel: 'Cancelled' };

export function findApp(kube: Kube, name: string, signal: AbortSignal): Promise<KubeObject | undefined> {
  return kube
    .get({ apiVersion, kind: 'App', namespace: kube.namespace, name }, { signal })
    .catch((error: unknown) => (isKindNotServed(error) ? undefined : Promise.reject(error)));
}

function patchFor(object: KubeObject, command: keyof typeof doneReasons): object {
  // The controller says when it has handled this.
  const annotations = { [reconcileAnnotation]: new Date().toISOString() };
  const isStopped = valueAt(object, 'spec', 'stopped') === true;
  if (command === 'stop') return { spec: { stopped: true } };
  if (command === 'resume') return isStopped ? { spec: { stopped: false } } : { metadata: { annotations } };
  const isAtWork =
    valueAt(object, 'status', 'observedGeneration') !== object.metadata.generation ||
    conditionsIn(object).some(({ type }) => type === 'Reconciling');
  if (command === 'cancel' && !isAtWork)
    throw new DavitError('nothing-to-cancel', `${describeRef(refOf(object))} has no install or upgrade under way`);
  const asked = parseResource({ ...object, metadata: { ...object.metadata, annotations } }) as AppResource;
  return { metadata: { annotations: { ...annotations, [requestAnnotation]: requestFor(command, asked) } } };
}

async function uninstall(
  session: Session,
  object: KubeObject,
  removal: Removal,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<string> {
  const { kube } = session;
  const ref = refOf(object);
  const spec = Object.fromEntries(Object.entries(removal).filter(([, isAsked]) => isAsked));
  if (Object.keys(spec).length > 0) await kube.patch(ref, 'merge', { spec }, { signal, fieldManager: 'davit' });
  await kube.delete(ref, { signal, uid: object.metadata.uid });
  const patience = AbortSignal.timeout(timeoutMs);
  await session.watches.untilGone(object, AbortSignal.any([signal, patience])).catch(async (error: unknown) => {
    const left = patience.aborted ? await kube.get(ref, { signal }) : undefined;
    if (!left) throw error;
    throw new DavitError('timeout', `${describeRef(ref)} is still being uninstalled`, {
      hint: conditionsIn(left).find(({ type }) => type === 'Ready')?.message,
    });
  });
  return 'uninstalled';
}

/** Gives the controller's words for what it has done. */
export async function askController(
  session: Session,
  object: KubeObject,
  command: AppCommand,
  { removal, timeoutMs, signal }: { removal: Removal; timeoutMs: number; signal: AbortSignal },
): Promise<string> {
  if (command === 'uninstall') return uninstall(session, object, removal, timeoutMs, signal);
  const { kube } = session;
  const sent = await kube.patch(refOf(object), 'merge', patchFor(object, command), { signal, fieldManager: 'davit' });
  const { reason, message } = await awaitVerdict(kube, sent, timeoutMs, signal);
  if (reason === doneReasons[command]) return command === 'resume' ? 'running' : message;
  // While the spec is set aside, a stop and a resume are served all the same.
  const state = valueAt(await kube.get(refOf(object), { signal }), 'status', 'state');
  if ((command === 'stop' && state === 'stopped') || (command === 'resume' && state === 'running'))
    return `${state}\n${message}`;
  throw new DavitError('not-ready', `${describeRef(refOf(object))}: ${message}`);
}

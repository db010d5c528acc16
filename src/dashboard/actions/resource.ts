// Actions on a resource that a controller keeps. The dashboard changes the resource, and the controller does the work.
import { DavitError, messageOf } from '../../base/error.ts';
import { mapsAt, stringifyJson, textAt, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { expand } from '../../kinds/expand.ts';
import type { Expansion } from '../../kinds/expansion.ts';
import {
  awaitDeletion,
  awaitVerdict,
  conditionsIn,
  type Request,
  type Switch,
  sendRequest,
} from '../../kinds/requests.ts';
import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { createLiveReader } from '../../release/cluster/live-reader.ts';
import { planDrift, planUninstall, type ReleasePlan } from '../../release/plan.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import { parseResource } from '../../spec/resources.ts';
import type { Target } from '../api.ts';
import { appDataEffect } from './app.ts';
import { dataEffect, type Prepared, resultsIn, type Scope, titleOf } from './prepared.ts';

export const patienceMs = 10 * 60_000;
/** A chart source that does not answer must not keep a resource from being resumed. */
const forecastMs = 30_000;

type Forecast = Pick<Prepared, 'effects' | 'releases'>;

const effectsOf: Record<Request | Switch, string> = {
  suspend: 'The controller leaves it alone: no deploy, and no repair. What runs keeps running.',
  resume: 'The controller takes it up again, and brings its releases to its spec.',
  reconcile: 'The controller reads its sources again now, and brings its releases to its spec.',
  enable: 'The controller installs it.',
  disable: 'The controller uninstalls it.',
};

function releasesOf(object: KubeObject): ReleaseRef[] {
  return mapsAt(object, 'status', 'releases') as unknown as ReleaseRef[];
}

function managerOf(object: KubeObject): Manager {
  return { namespace: '', ...refOf(object), via: 'controller' };
}

/** Others wrote the resource, so it gets no file or login of this machine, and only such credentials as its own account can read. */
function expansionOf({ kube, session, shelves, signal }: Scope, object: KubeObject, change: object): Expansion {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace = '', labels, annotations },
  } = object;
  const spec = { ...(object.spec as object), ...change };
  const resource = parseResource({ apiVersion, kind, metadata: { name, labels, annotations }, spec });
  const references = shelves.referencesFor(namespace, session, shelves.guardedStore);
  if (kind === 'Package' || kind === 'App' || /"(secretRef|auth)":/.test(stringifyJson(spec))) {
    const account = textAt(spec, 'serviceAccountName') ?? 'default';
    references.read = createLiveReader(kube.impersonate(`system:serviceaccount:${namespace}:${account}`), signal);
  }
  return expand(
    resource,
    { ...references, signal: AbortSignal.any([signal, AbortSignal.timeout(forecastMs)]) },
    'controller',
  );
}

/** Where the controller's work cannot be worked out here, as for a chart on its own disk, `instead` tells what it can of each release. */
async function forecast(
  object: KubeObject,
  whole: () => Promise<ReleasePlan[]>,
  instead: { what: string; plan: (release: ReleaseRef) => Promise<ReleasePlan> },
): Promise<Forecast> {
  try {
    return { effects: [], releases: await whole() };
  } catch (error) {
    // A deletion cannot be taken back, and the controller would hold it for as long as this lasts.
    if (error instanceof DavitError && error.code.endsWith('in-use')) throw error;
    const releases = (
      await mapLimited(releasesOf(object), 8, (release) => instead.plan(release).catch(() => []))
    ).flat();
    const shown = releases.length > 0 ? `, so only ${instead.what}` : '';
    return { effects: [`The controller's work could not be planned from here${shown}: ${messageOf(error)}`], releases };
  }
}

function forecastDeploy(scope: Scope, object: KubeObject, change: object): Promise<Forecast> {
  const { session, signal } = scope;
  return forecast(object, async () => resultsIn(await expansionOf(scope, object, change).plan(session, { signal })), {
    what: 'drift is shown',
    plan: (release) => planDrift(session, release, { signal, manager: managerOf(object) }),
  });
}

function forecastRemoval(scope: Scope, object: KubeObject): Promise<Forecast> {
  const { session, signal } = scope;
  const deployed = new Set(releasesOf(object).map(releaseKey));
  const whole = async (): Promise<ReleasePlan[]> => {
    const plans = resultsIn(await expansionOf(scope, object, {}).planRemoval(session, { signal }));
    // A controller spares a release that the resource names but never deployed.
    return object.kind === 'Release' || object.kind === 'Addon'
      ? plans.filter((plan) => deployed.has(releaseKey(plan)))
      : plans;
  };
  return forecast(object, whole, {
    what: 'the releases of its status are shown',
    plan: (release) =>
      planUninstall(session, release, { signal, manager: managerOf(object), deleteData: deletesData(object) }),
  });
}

function deletesData(object: KubeObject): boolean {
  return valueAt(object, 'spec', 'deleteData') === true;
}

function dataEffectOf(object: KubeObject): string {
  if (object.kind === 'Stack') return 'Data is kept, unless a member sets deleteData.';
  return (object.kind === 'App' ? appDataEffect : dataEffect)(deletesData(object));
}

function standingOf({ metadata: { uid, generation } }: KubeObject): string {
  return `${uid} ${generation}`;
}

function refuseSuspended(object: KubeObject, target: Target): void {
  if (valueAt(object, 'spec', 'suspend') === true)
    throw new DavitError('suspended', `${titleOf(target)} is suspended`, { hint: 'Resume it first.' });
}

/** Passes on each new message of the resource's `Ready` condition. */
function reporter(
  { name, namespace }: Target,
  onProgress: Parameters<Prepared['run']>[0]['onProgress'],
): (object: KubeObject) => void {
  let last: string | undefined;
  return (object) => {
    const ready = conditionsIn(object).find(({ type }) => type === 'Ready');
    const isCurrent = ready?.observedGeneration === object.metadata.generation && ready?.status !== 'True';
    const message = isCurrent && ready ? ready.message : 'waiting for the controller';
    if (message !== last) onProgress?.({ release: { name, namespace }, phase: 'waiting', message });
    last = message;
  };
}

export async function prepareRequest(
  scope: Scope,
  target: Target,
  object: KubeObject,
  request: Request | Switch,
): Promise<Prepared> {
  const { kube, signal } = scope;
  if (request === 'enable' || request === 'disable') refuseSuspended(object, target);
  const send = (dryRun: boolean): Promise<KubeObject> => sendRequest(kube, object, request, signal, dryRun);
  await send(true);
  let expected: Forecast = { effects: [], releases: [] };
  if (request === 'disable') expected = await forecastRemoval(scope, object);
  else if (request !== 'suspend')
    expected = await forecastDeploy(scope, object, { suspend: false, ...(request === 'enable' && { enabled: true }) });
  return {
    title: `${request.replace(/^./, (letter) => letter.toUpperCase())} ${titleOf(target)}`,
    target,
    effects: [effectsOf[request], ...(request === 'disable' ? [dataEffectOf(object)] : []), ...expected.effects],
    releases: expected.releases,
    standing: standingOf(object),
    async run({ onProgress }) {
      const sent = await send(false);
      if (request === 'suspend') return [`${titleOf(target)} is suspended.`];
      const ready = await awaitVerdict(kube, sent, patienceMs, signal, reporter(target, onProgress));
      if (ready.status === 'False') throw new DavitError('not-ready', ready.message);
      return [ready.message];
    },
  };
}

export async function prepareDeletion(
  scope: Scope,
  target: Target,
  object: KubeObject,
  deleteData: boolean | undefined,
): Promise<Prepared> {
  const { kube, signal } = scope;
  refuseSuspended(object, target);
  if (deleteData && !deletesData(object))
    throw new DavitError(
      'invalid-request',
      `the controller deletes the data of ${titleOf(target)} only if its spec says so`,
      {
        hint: 'Set deleteData: true in the resource first, or keep the data.',
      },
    );
  const { uid } = object.metadata;
  await kube.delete(refOf(object), { signal, uid, dryRun: true });
  const { effects, releases } = await forecastRemoval(scope, object);
  return {
    title: `Uninstall ${titleOf(target)}`,
    target,
    effects: ['The resource is deleted, and the controller uninstalls its releases.', dataEffectOf(object), ...effects],
    releases,
    standing: standingOf(object),
    async run({ onProgress }) {
      await kube.delete(refOf(object), { signal, uid });
      await awaitDeletion(kube, object, patienceMs, signal, reporter(target, onProgress));
      return [`${titleOf(target)} is deleted.`];
    },
  };
}

// Stops an App, starts it, or cancels its attempt, as `davit app` does: by its record, or through its controller.
import { DavitError } from '../../base/error.ts';
import { type Json, stringifyJson, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { askController } from '../../kinds/app/ask-controller.ts';
import { brakesOf, fieldAt, isStoppable } from '../../kinds/app/brakes.ts';
import { commandApp } from '../../kinds/app/by-name.ts';
import type { AppRecord, Attempt, PlacedRelease } from '../../kinds/app/record.ts';
import { objectKey } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { readLiveObjects } from '../../release/inspect/objects.ts';
import { isEqual } from '../../release/objects/compare.ts';
import type { ObjectPlan, ReleasePlan } from '../../release/plan.ts';
import { releaseKey } from '../../release/types.ts';
import type { AppSwitch, Target } from '../api.ts';
import { revisionIn } from '../release/revisions.ts';
import { recordOf, refuseUnfinished } from './app.ts';
import { describeResults, type Prepared, resultsIn, type Scope, titleOf } from './prepared.ts';
import { patienceMs } from './resource.ts';

const commands = { stop: 'stop', start: 'resume', cancel: 'cancel' } as const;
const removal = { deleteData: false, deleteShared: false };

type Forecast = Pick<Prepared, 'title' | 'effects' | 'releases'>;

async function planBrakes(scope: Scope, app: AppRecord, placed: PlacedRelease, isStop: boolean): Promise<ReleasePlan> {
  const { kube, reader, signal } = scope;
  const { name, namespace, storageNamespace } = placed;
  const { record, version } = revisionIn(await reader.open({ name, namespace: storageNamespace ?? namespace }, signal));
  const objects = (await readLiveObjects(kube, record, { signal })).flatMap(({ ref, object }): ObjectPlan[] => {
    if (typeof object === 'string') return [];
    const fields = brakesOf(object).flatMap(({ path, stopped }) => {
      const before = fieldAt(object, path);
      if (isEqual(before, stopped) === isStop) return [];
      const held = app.stop?.held.find((one) => objectKey(one.ref) === objectKey(ref) && isEqual(one.path, path));
      const after: Json | undefined = isStop ? stopped : (held?.value ?? undefined);
      return isEqual(before, after) ? [] : { path: path.join('.'), before, after };
    });
    return fields.length > 0 ? [{ ref, action: 'change', fields }] : [];
  });
  const action = objects.length > 0 ? 'repair' : 'none';
  return { name, namespace, storageNamespace, action, revision: version, objects, hooks: [], warnings: [] };
}

async function forecastBrakes(scope: Scope, target: Target, record: AppRecord, isStop: boolean): Promise<Forecast> {
  refuseUnfinished(target, record);
  const { current } = record;
  if (!current) throw new DavitError('not-installed', `${titleOf(target)} is not installed`);
  const stoppable = current.releases.filter((release) => isStoppable(release, record));
  const effect = isStop
    ? 'Its workloads stop, so its entrances no longer answer. Its data and its replica counts are kept.'
    : 'Its workloads get the replica counts that they had, unless its chart has changed them since.';
  return {
    title: `${isStop ? 'Stop' : 'Start'} ${titleOf(target)}`,
    effects: [effect, ...(stoppable.length < current.releases.length ? ['Its shared server is left as it is.'] : [])],
    releases: await mapLimited(stoppable, 4, (release) => planBrakes(scope, record, release, isStop)),
  };
}

function undoEffectsOf({ target, baselines, created, keepsData }: Attempt): string[] {
  const releases = target.releases.flatMap((release) => {
    const baseline = baselines[releaseKey(release)];
    if (!baseline) return [];
    return `${releaseKey(release)} ${baseline.wasInstalled ? `returns to revision ${baseline.revision}` : 'is uninstalled'}.`;
  });
  const made = [
    ...created.namespaces.map((name) => `the namespace ${name}`),
    ...Object.values(created.provisions).flat(),
  ];
  const data = keepsData
    ? 'No data is deleted.'
    : `What it has made is deleted, with any new claims${made.length > 0 ? `: so far, ${made.join(', ')}` : ''}.`;
  return [...releases, data];
}

/** The attempt may be running, so its objects are not listed: they would have changed by the time that they are read. */
function forecastCancel(target: Target, { attempt }: AppRecord): Forecast {
  if (!attempt) throw new DavitError('nothing-to-cancel', `${titleOf(target)} has no install or upgrade under way`);
  return {
    title: `Cancel the ${attempt.action} of ${titleOf(target)}`,
    effects: [`The ${attempt.action} stops, and all that it has done is undone.`, ...undoEffectsOf(attempt)],
    releases: [],
  };
}

/** `object` is the resource, if there is one. */
export async function prepareAppSwitch(
  scope: Scope,
  target: Target,
  object: KubeObject | undefined,
  action: AppSwitch,
): Promise<Prepared> {
  const { session, shelves } = scope;
  const record = await recordOf(scope, target);
  const forecast =
    action === 'cancel'
      ? forecastCancel(target, record)
      : await forecastBrakes(scope, target, record, action === 'stop');
  const kept = valueAt(object, 'spec', 'suspend') === true ? undefined : object;
  if (kept && action !== 'cancel') forecast.effects.push('This sets spec.stopped, and the controller does the work.');
  return {
    ...forecast,
    target,
    standing: stringifyJson([kept?.metadata.uid, kept?.metadata.generation, record.attempt?.startedAt]),
    async run({ signal = scope.signal, onProgress }) {
      const command = commands[action];
      if (kept) return [await askController(session, kept, command, { removal, timeoutMs: patienceMs, signal })];
      const references = shelves.referencesFor(target.namespace, session);
      const report = await commandApp(session, record, command, { references, removal, signal, onProgress });
      const done = { stop: 'It is stopped.', start: 'It is running.', cancel: 'It is undone.' }[action];
      return [...describeResults(resultsIn(report)), done];
    },
  };
}

import type { Json } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { kindOf, objectKey, refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { isEqual } from '../../release/objects/compare.ts';
import { readIfServed } from '../../release/objects/removal.ts';
import { awaitReady } from '../../release/readiness/wait.ts';
import type { Run } from '../../release/run.ts';
import { brakesOf, clusterKind, fieldAt, isStoppable } from './brakes.ts';
import { type Found, withLiveObjects } from './live.ts';
import { type HeldField, joinParts, type PlacedRelease, type Stop } from './record.ts';
import type { AppRun } from './run.ts';

const hasBrakes = (object: KubeObject): boolean => brakesOf(object).length > 0;
const keyOf = ({ ref, path }: Pick<HeldField, 'ref' | 'path'>): string => `${objectKey(ref)} ${path.join('/')}`;

function fieldsOf({ target, live }: Found): HeldField[] {
  return brakesOf(live).map(({ path }) => ({
    ref: target.ref,
    path,
    value: fieldAt(live, path) ?? null,
    declared: fieldAt(target.object, path) ?? null,
  }));
}

/** Sets each brake to what `choose` gives, null being absent. An object that is so already is not written. */
async function setBrakes(
  run: Run,
  live: KubeObject,
  choose: (path: string[], now: Json, stopped: Json) => Json,
): Promise<KubeObject> {
  const patch = brakesOf(live).flatMap(({ path, stopped }) => {
    const now = fieldAt(live, path) ?? null;
    const value = choose(path, now, stopped);
    if (isEqual(value, now)) return [];
    return { path: `/${path.join('/')}`, ...(value === null ? { op: 'remove' } : { op: 'add', value }) };
  });
  return patch.length === 0 ? live : run.kube.patch(refOf(live), 'json', patch, { ...run.call, fieldManager: 'davit' });
}

function stoppable({ record }: AppRun): PlacedRelease[] {
  return joinParts(record.current, record.attempt?.touched).releases.filter((release) => isStoppable(release, record));
}

/** Stops the chosen objects of releases, in turn. What each field held is in the record before it is changed. */
export async function applyBrakes(
  app: AppRun,
  stop: Stop,
  releases: readonly PlacedRelease[],
  wanted = hasBrakes,
): Promise<void> {
  for (const release of releases) {
    await withLiveObjects(app, release, { wanted }, async (found, run) => {
      if (found.length === 0) return;
      const known = new Set(stop.held.map(keyOf));
      stop.held.push(...found.flatMap(fieldsOf).filter((field) => !known.has(keyOf(field))));
      app.record.stop = stop;
      await app.save();
      const stopped = await mapLimited(found, 16, ({ live }) => setBrakes(run, live, (_path, _now, value) => value));
      const awaited = stopped.filter((object) => kindOf(object) !== clusterKind);
      if (app.request.spec.wait) await awaitReady(run, awaited, 'ready');
    });
  }
}

/** Needs no chart. The app's own workloads go first, and what they use after them. */
export async function stopApp(app: AppRun, why: Omit<Stop, 'held'>): Promise<void> {
  const { record } = app;
  const stop = { ...why, held: record.stop?.held ?? [] };
  record.stop = stop;
  if (record.state === 'stopped') return;
  record.state = 'stopping';
  await app.save();
  app.progress('applying', 'the stop');
  await applyBrakes(app, stop, stoppable(app).reverse());
  record.state = 'stopped';
}

/** Gives each field what it held, unless the chart has changed it since or someone has set it by hand. */
export async function resumeApp(app: AppRun): Promise<void> {
  const { record } = app;
  const held = new Map(record.stop?.held.map((field) => [keyOf(field), field]));
  if (record.current) record.state = 'resuming';
  await app.save();
  app.progress('applying', 'the counts from before the stop');
  const release = (run: Run, live: KubeObject, declared?: KubeObject): Promise<KubeObject> =>
    setBrakes(run, live, (path, now, stopped) => {
      const field = held.get(keyOf({ ref: refOf(live), path }));
      if (!isEqual(now, stopped)) return now;
      const wish = declared ? (fieldAt(declared, path) ?? null) : field?.declared;
      return field && isEqual(wish, field.declared) ? field.value : (wish ?? null);
    });
  for (const placed of stoppable(app)) {
    await withLiveObjects(app, placed, { wanted: hasBrakes }, (found, run) =>
      mapLimited(found, 16, ({ target, live }) => release(run, live, target.object)),
    );
  }
  // An uninstall has left these stopped, for their data, and no manifest lists them.
  const parked = record.current ? [] : [...held.values()].filter(({ ref }) => kindOf(ref) === clusterKind);
  for (const { ref } of parked) {
    await app.perform(async (run) => {
      const live = await readIfServed(run, ref);
      if (live) await release(run, live);
    });
  }
  record.stop = undefined;
}

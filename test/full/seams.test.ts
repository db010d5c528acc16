import { isDeepStrictEqual } from 'node:util';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { isObject } from '../../src/base/json.ts';
import { mapLimited } from '../../src/base/limit.ts';
import { hasStatus } from '../../src/kube/errors.ts';
import { refOf } from '../../src/kube/refs.ts';
import { withoutRepeatedEnv } from '../../src/release/objects/normalize.ts';
import { planDeploy } from '../../src/release/plan.ts';
import { rollbackRelease } from '../../src/release/rollback.ts';
import { uninstallRelease } from '../../src/release/uninstall.ts';
import { seeded } from '../support/chart-builder.ts';
import { eventually, helm, helm3, kube, succeed, uniqueName, writeFolder } from '../support/cluster.ts';
import { Dice } from '../support/dice.ts';
import { generatedKinds, generateObject, widgetSchema } from '../support/manifest-generator.ts';
import { chartFiles, newRelease, widgetDefinition } from '../support/releases.ts';

const group = `${uniqueName('seams')}.test`;
const definition = widgetDefinition(group);
definition.spec.versions[0].schema = { openAPIV3Schema: widgetSchema };
beforeAll(async () => {
  await kube.create(definition);
  await eventually(() => kube.list({ apiVersion: `${group}/v1`, kind: 'Widget' }));
});
afterAll(() => kube.delete(refOf(definition)));

/** The paths to an object's scalars and empty collections. */
function leavesOf(value, path = []) {
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return entries.length > 0 ? entries.flatMap(([key, item]) => leavesOf(item, [...path, key])) : [path];
}

const at = (object, path) => path.reduce((value, key) => value?.[key], object);
const pointerTo = (path) => path.map((key) => `/${key.replaceAll('/', '~1')}`).join('');
/** What the server or a controller gives each object anew. */
const allotted = /^\/metadata\/(name|labels|annotations)$|clusterIP|nodePort|volumeName|template\/metadata$/;

/** Where the live objects differ from new ones, in the fields that either revision sets. */
async function differences(release, wanted, earlier) {
  const compare = async (object, index) => {
    const metadata = { ...object.metadata, name: `${object.metadata.name}-new`, namespace: release.namespace };
    metadata.labels = { ...metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
    const fresh = withoutRepeatedEnv(await kube.create({ ...object, metadata }, { dryRun: true }));
    const live = withoutRepeatedEnv(await release.live(object));
    const paths = [object, earlier[index]].flatMap((source) =>
      leavesOf(source).filter((path) => at(source, path) !== null),
    );
    const stored = paths.map((path) => (path[0] === 'stringData' ? ['data', ...path.slice(1)] : path));
    return [...new Map(stored.map((path) => [pointerTo(path), path]))]
      .filter(
        ([pointer, path]) =>
          !allotted.test(pointer) && !isDeepStrictEqual(at(live, path) ?? null, at(fresh, path) ?? null),
      )
      .map(([pointer, path]) => {
        const [was, wants, has, expected] = [earlier[index], object, live, fresh].map((item) =>
          JSON.stringify(at(item, path)),
        );
        return `${object.kind} ${pointer}: from ${was} to ${wants} gives ${has}, not ${expected}`;
      });
  };
  return (await mapLimited([...wanted.keys()], 8, (index) => compare(wanted[index], index))).flat();
}

/** Changes and removes a few of the fields that the chart set, where the server allows it. */
async function editByHand(release, object, dice) {
  const live = await release.live(object);
  // An entry under another key is a new entry, which stays. A claim's fields and a Job's state do not go back.
  const isEditable = (path) =>
    !/^(apiVersion|kind|name|mountPath|ip|topologyKey|whenUnsatisfiable|containerPort|port|protocol|suspend)$/.test(
      path.at(-1),
    ) &&
    !isObject(at(object, path)) &&
    at(object, path) !== null &&
    at(live, path) !== undefined;
  const paths = leavesOf(object).filter(isEditable);
  for (let count = 0; count < 3 && paths.length > 0; count++) {
    const path = dice.pick(...paths);
    const old = at(live, path);
    const value = typeof old === 'number' ? old + 1 : typeof old === 'boolean' ? !old : `${old}0`;
    const edit = dice.pick({ op: 'replace', path: pointerTo(path), value }, { op: 'remove', path: pointerTo(path) });
    await kube.patch(refOf(live), 'json', [edit], { fieldManager: 'kubectl-edit' }).catch((error) => {
      if (!hasStatus(error, 400, 422)) throw error;
    });
  }
}

const { seed, numRuns } = seeded(1);
const installers = { 'Helm 3': helm3, 'Helm 4': helm, Davit: undefined };
const cases = Array.from({ length: numRuns }, (_, run) =>
  Object.keys(installers).flatMap((installer) =>
    [false, true].map((isEdited) => ({ seed: seed + run, installer, isEdited })),
  ),
).flat();

describe('between generated manifests', () => {
  it.concurrent.for(cases)(
    'from $installer, hand edits $isEdited, seed $seed',
    async ({ seed, installer, isEdited }, { expect }) => {
      const release = await newRelease();
      const { name, namespace, session } = release;
      const diceOf = (kind, revision, isLax = false) =>
        new Dice(`${seed} ${installer} ${isEdited} ${kind}`, revision, isLax);
      const revision = (number, isLax) =>
        generatedKinds.map((kind) => generateObject(kind, namespace, diceOf(kind, number, isLax), group));
      const [first, second] = [revision(1, installer !== 'Helm 4'), revision(2, true)];
      const byHelm = (tool, verb, objects, ...flags) =>
        tool([verb, name, writeFolder(chartFiles(objects)), '-n', namespace, '--disable-openapi-validation', ...flags]);
      const edit = (objects, round) =>
        mapLimited(isEdited ? objects : [], 8, (object) =>
          editByHand(release, object, diceOf(`${object.kind} ${round}`, 1)),
        );
      const changesOfRerun = async (objects) =>
        (await planDeploy(session, release.desired(objects))).objects.map(
          ({ ref, fields }) => ref.kind + JSON.stringify(fields),
        );

      if (installers[installer]) await succeed(byHelm(installers[installer], 'install', first));
      else await release.deploy(first);
      try {
        expect.soft(await changesOfRerun(first), 'adoption').toEqual([]);
        await edit(first, 1);
        await release.deploy(second);
        expect.soft(await differences(release, second, first), 'upgrade').toEqual([]);
        expect.soft(await changesOfRerun(second), 'rerun').toEqual([]);
        await edit(second, 2);
        await release.deploy(second);
        expect.soft(await differences(release, second, second), 'repair').toEqual([]);
        await rollbackRelease(session, release);
        expect.soft(await differences(release, first, second), 'rollback').toEqual([]);
        expect.soft(await changesOfRerun(first), 'rerun after rollback').toEqual([]);
        expect(await release.history()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
        // Helm has its own trouble with some of these changes, but none of it may come from who owns a field.
        if (!isEdited)
          expect((await byHelm(helm, 'upgrade', revision(3, false))).stderr).not.toMatch(
            /conflicts? with "(helm|before)/,
          );
      } finally {
        await uninstallRelease(session, release, { deleteData: true });
      }
    },
  );
});

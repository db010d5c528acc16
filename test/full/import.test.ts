import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { resourceCrds } from '../../src/spec/crds.ts';
import { parseResource } from '../../src/spec/resources.ts';
import { davit, eventually, kube, newNamespace, succeed } from '../support/cluster.ts';

const corpus = process.env.DAVIT_CORPUS;
if (!corpus) throw new Error('set DAVIT_CORPUS to the folder that holds flux/ and orkestra/');

const yamlIn = (folder) =>
  readdirSync(join(corpus, folder), { recursive: true })
    .filter((name) => name.endsWith('.yaml'))
    .map((name) => join(folder, name));
const invalid = 'orkestra/simple-bookinfo-multi-executors.yaml';
/** Files without a release of their own, by the file that they belong to. */
const companions = {
  'flux/releases/podinfo/release.yaml': ['flux/releases/podinfo/repository.yaml'],
  'flux/releases/values-from/release.yaml': ['configmap', 'secret'].map(
    (name) => `flux/releases/values-from/${name}.yaml`,
  ),
  'orkestra/keptn-bookinfo.yaml': ['orkestra/keptn-configmap.yaml'],
};
const files = [...yamlIn('flux/releases'), ...yamlIn('orkestra')].filter(
  (file) => file !== invalid && !Object.values(companions).flat().includes(file),
);

let namespace;
beforeAll(async () => {
  namespace = await newNamespace('import');
  for (const crd of resourceCrds()) await kube.apply(crd, { force: true });
  await eventually(async () => {
    const discovery = await kube.discover({ refresh: true });
    for (const kind of ['Release', 'Stack']) expect(discovery.find('davit.dev/v1alpha1', kind)).toBeDefined();
  });
});

test('the corpus has files of both tools', () => {
  for (const tool of ['flux', 'orkestra']) expect(files.some((file) => file.startsWith(tool))).toBe(true);
});

test.each(files)('%s converts to what the API server accepts unchanged', async (file) => {
  const paths = [file, ...(companions[file] ?? []), ...(file.startsWith('flux') ? ['flux/sources'] : [])];
  const { items } = JSON.parse(await succeed(davit(['import', '-o', 'json', ...paths], { cwd: corpus })));
  expect(items).not.toEqual([]);
  for (const item of items) {
    const object = { ...item, metadata: { ...item.metadata, namespace } };
    // A dry run, so that no controller fetches the charts that these files name.
    const stored = await kube.create(object, { dryRun: true, fieldValidation: 'Strict' });
    expect(parseResource(stored).spec).toEqual(parseResource(item).spec);
  }
});

test('the file that Orkestra refuses too is refused at its line', async () => {
  expect(await davit(['import', invalid], { cwd: corpus })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(`${invalid}:41: spec.applications[0].spec.workflow[2].image must be a map`),
  });
});

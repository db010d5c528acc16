import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { readYamlDocuments } from '../../src/go/yaml/read.ts';
import { resourceCrds } from '../../src/spec/crds.ts';
import { parseResource } from '../../src/spec/resources.ts';
import { davit, eventually, kube, newNamespace, succeed } from '../support/cluster.ts';
import { documents, fluxChart, fluxSource, helmRelease } from '../support/foreign-files.ts';
import { importText } from '../support/import-text.ts';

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

/** A value with every field that the schema has. */
function fullest({ type, properties, items, enum: choices }) {
  if (properties) return Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, fullest(field)]));
  return choices?.[0] ?? (items ? [fullest(items)] : { string: '1m', boolean: true, integer: 1 }[type]) ?? {};
}

test.each(yamlIn('flux/crds'))('every field of %s is known', async (file) => {
  const { names, versions } = readYamlDocuments(readFileSync(join(corpus, file))).find(Boolean).spec;
  const { kind } = names;
  const spec = { ...fullest(versions[0].schema.openAPIV3Schema.properties.spec), madeUp: true };
  const user = /OCI|Chart/.test(kind)
    ? { chart: undefined, chartRef: { kind, name: 'charts' } }
    : { chart: fluxChart({}, kind) };
  const objects = kind === 'HelmRelease' ? [helmRelease(spec)] : [helmRelease(user), fluxSource(kind, spec)];
  const { faults } = await importText(documents(...objects));
  expect(faults.filter((fault) => fault.includes('is not a field'))).toEqual([expect.stringContaining('spec.madeUp')]);
});

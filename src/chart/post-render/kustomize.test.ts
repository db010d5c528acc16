import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { toolPath } from '../../../test/support/tools.ts';
import { readYamlDocuments } from '../../go/yaml/read.ts';
import { postRender } from './post-render.ts';

const seed = Number(process.env.SEED ?? 1);

const one = fc.constantFrom;
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const keyed = (entry, selector) => fc.uniqueArray(entry, { minLength: 1, maxLength: 3, selector });
const word = one('a', 'b', 'c');
const image = fc
  .tuple(
    one('nginx', 'nginx-extra', 'r.test:5000/nginx', 'r.test/lib/db'),
    one('', ':1.2', '@sha256:aa', ':1@sha256:aa'),
  )
  .map((parts) => parts.join(''));

/** The shapes of objects, or with `inPatch` of patches for them, which may also hold nulls and directives. */
function shapes(inPatch) {
  const orElse = (value, ...others) =>
    inPatch ? fc.oneof({ arbitrary: value, weight: 5 }, { arbitrary: fc.oneof(...others), weight: 1 }) : value;
  const removable = (value) => orElse(value, fc.constant(null));
  const map = (fields) => {
    const replacing = some(fields).map((value) => ({ ...value, $patch: 'replace' }));
    return orElse(some(fields), one(null, { $patch: 'delete' }), replacing);
  };
  // kustomize garbles a patch that replaces a list which is not there, so only a lasting list is replaced.
  const list = (keys, fields, { lasting = false } = {}) => {
    const names = Object.keys(keys);
    const entry = some({ ...keys, ...fields }, names);
    const deleting = some({ ...keys, $patch: one('delete') }, [...names, '$patch']);
    const identity = (item) => names.map((name) => item[name]).join();
    const replacing = keyed(entry, identity).map((entries) => [...entries, { $patch: 'replace' }]);
    return orElse(keyed(orElse(entry, deleting), identity), lasting ? replacing : fc.constant(null));
  };
  const containers = list(
    { name: word },
    {
      image,
      args: removable(fc.array(word, { maxLength: 2 })),
      env: list({ name: word }, { value: removable(word) }),
      ports: list({ containerPort: one(53, 80, 443) }, { name: word }),
      volumeMounts: list({ mountPath: word }, { name: word }),
      resources: map({ limits: map({ cpu: removable(one(1, 2)) }) }),
    },
  );
  const pod = some({
    containers,
    initContainers: containers,
    volumes: list({ name: word }, { emptyDir: map({ medium: word }) }),
    tolerations: removable(fc.array(some({ key: word }), { maxLength: 2 })),
    nodeSelector: map({ zone: removable(word), disk: removable(word) }),
  });
  const workload = some({ replicas: removable(one(1, 2)), template: some({ spec: pod }, ['spec']) }, ['template']);
  const plain = some({ containers: keyed(some({ name: word, image }, ['name']), ({ name }) => name) });
  return {
    'v1/Pod': pod,
    'apps/v1/Deployment': workload,
    'batch/v1/CronJob': some({ jobTemplate: some({ spec: workload }, ['spec']) }, ['jobTemplate']),
    'v1/Service': some(
      { ports: list({ port: one(53, 80, 443), protocol: one('TCP') }, { name: word }, { lasting: true }) },
      ['ports'],
    ),
    'example.test/v1/Widget': some({ size: map({ a: removable(word), b: removable(word) }), pod: plain }),
  };
}

const typeOf = (type) => ({ apiVersion: type.replace(/\/\w+$/, ''), kind: type.split('/').at(-1) });
const anyShape = (inPatch, build) =>
  fc.oneof(...Object.entries(shapes(inPatch)).map(([type, spec]) => spec.chain((value) => build(typeOf(type), value))));
const tags = some({ app: word, rank: one('1', '5') }, ['app']);
const selector = one('app=a', 'app!=a', 'app in (a, b),rank', 'app notin (c)', '!rank', 'rank>2', 'app==b, rank<2');

const object = anyShape(false, (type, spec) =>
  some({ name: one('web', 'web-2', 'db'), namespace: one('shop', 'default'), labels: tags, annotations: tags }, [
    'name',
    'labels',
  ]).map((metadata) => ({ ...type, metadata, spec })),
);
const mergePatch = anyShape(true, (type, spec) =>
  fc.constant({ target: { kind: type.kind }, patch: { ...type, metadata: { name: 'any' }, spec } }),
);
const operations = one(
  [{ op: 'add', path: '/metadata/annotations/a.test~1b~0', value: 'x' }],
  [{ op: 'replace', path: '/spec/absent', value: { a: [1] } }],
  [{ op: 'copy', from: '/metadata/labels', path: '/spec/copied' }],
  [
    { op: 'add', path: '/spec/list', value: ['a', 'b', 'c'] },
    { op: 'add', path: '/spec/list/-', value: 'd' },
    { op: 'add', path: '/spec/list/1', value: 'e' },
    { op: 'move', from: '/spec/list/0', path: '/spec/list/3' },
    { op: 'remove', path: '/spec/list/-1' },
    { op: 'replace', path: '/spec/list/1', value: 'f' },
    { op: 'test', path: '/spec/list/0', value: 'e' },
  ],
);
const target = fc
  .subarray(['group', 'version', 'kind', 'name', 'namespace', 'labelSelector', 'annotationSelector'], { maxLength: 2 })
  .chain((fields) => {
    const choices = {
      group: one('apps', 'app', 'example.test', '.+'),
      version: one('v1', 'v2'),
      kind: one('Pod', 'Deployment|Service', '.*Job'),
      name: one('web-in-\\d+', 'web.*', 'web', '(?i)DB.*'),
      namespace: one('shop', 'default'),
      labelSelector: selector,
      annotationSelector: selector,
    };
    return some(Object.fromEntries(fields.map((field) => [field, choices[field]])), fields);
  });
const deletion = fc.constant({ kind: 'Any', metadata: { name: 'any' }, $patch: 'delete' });
const targeted = fc.record({ target, patch: fc.oneof({ arbitrary: operations, weight: 9 }, deletion) });
const override = some(
  {
    name: one('nginx', 'r.test:5000/nginx', 'r.test/lib/.*', 'nginx:1.2'),
    newName: one('mirror.test:443/x'),
    newTag: one('9'),
    digest: one('sha256:bb'),
  },
  ['name'],
);
const scenario = fc.record({
  objects: fc.uniqueArray(object, {
    minLength: 4,
    maxLength: 6,
    selector: ({ kind, metadata }) => kind + metadata.name,
  }),
  patches: fc.array(fc.oneof({ arbitrary: mergePatch, weight: 2 }, targeted), { minLength: 3, maxLength: 6 }),
  images: fc.array(override, { maxLength: 2 }),
  labels: tags,
});

/** One run of kustomize for all scenarios, each in a folder of its own. */
async function kustomize(scenarios) {
  const root = mkdtempSync(join(tmpdir(), 'davit-kustomize-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (path, ...documents) =>
    writeFileSync(join(root, path), documents.map((document) => JSON.stringify(document)).join('\n---\n'));
  scenarios.forEach(({ objects, patches, images, labels }, index) => {
    mkdirSync(join(root, `s${index}`));
    write(`s${index}/objects.yaml`, ...objects);
    write(`s${index}/kustomization.yaml`, {
      resources: ['objects.yaml'],
      patches,
      images,
      labels: [{ pairs: labels }],
    });
  });
  write('kustomization.yaml', { resources: scenarios.map((_, index) => `s${index}`) });
  return readYamlDocuments(execFileSync(await toolPath('kubectl'), ['kustomize', root], { maxBuffer: 2 ** 26 }));
}

test(`random patches, targets and images give what kustomize gives (seed ${seed})`, async () => {
  const scenarios = fc.sample(scenario, { seed, numRuns: 60 }).map((drawn, index) => ({
    ...drawn,
    objects: drawn.objects.map((each) => ({
      ...each,
      metadata: { ...each.metadata, name: `${each.metadata.name}-in-${index}` },
    })),
    patches: drawn.patches.map((each) => ({ ...each, patch: JSON.stringify(each.patch) })),
  }));
  const expected = await kustomize(scenarios);
  const byName = (objects) => Object.fromEntries(objects.map((each) => [`${each.kind}/${each.metadata.name}`, each]));
  scenarios.forEach(({ objects, ...settings }, index) => {
    const documents = objects.map((each) => ({ path: 'a.yaml', text: JSON.stringify(each), object: each }));
    const result = postRender({ documents, hooks: [], warnings: [] }, settings);
    expect(
      byName(result.documents.map((document) => document.object)),
      JSON.stringify({ objects, ...settings }),
    ).toEqual(byName(expected.filter(({ metadata }) => metadata.name.endsWith(`-in-${index}`))));
  });
});

import { describe, expect, test } from 'vitest';
import { readDocument } from '../manifest.ts';
import { arrangeDocuments } from '../sort.ts';
import { postRender } from './post-render.ts';

function frozen(value) {
  if (value && typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** Frozen, so that every test also checks that the input is left alone. */
function renderOf(...texts) {
  const documents = texts.map((text, index) => readDocument(`c/${index}.yaml`, text));
  return frozen({ ...arrangeDocuments(documents), crds: [], notes: 'hello' });
}

const web = (container = '') => `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: main, image: "nginx:1", ${container}}
`;
const secret = 'apiVersion: v1\nkind: Secret # as written\nmetadata: {name: db}\nstringData: {password: hunter2}\n';
const migrate = `apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {containers: [{name: main, image: "nginx:1"}]}}}
`;
const configMap = (metadata) => `{apiVersion: v1, kind: ConfigMap, metadata: {${metadata}}}`;

const everywhere = (patch) => ({ patches: [{ target: {}, patch }] });
const inMain = (fields) => everywhere({ spec: { template: { spec: { containers: [{ name: 'main', ...fields }] } } } });
const objectsOf = (result) => result.documents.map(({ object }) => object);
const mainOf = (object) => object.spec.template.spec.containers[0];

describe('documents', () => {
  test('keep their bytes unless they change', () => {
    const rendered = renderOf(web(), secret, '# only a comment\n', migrate);
    const result = postRender(rendered, {
      patches: [
        {
          patch: 'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: null, selector: null}',
        },
        { patch: { stringData: { password: 'hunter2' } }, target: { kind: 'Secret' } },
      ],
    });
    const patched = 'apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  labels:\n    app: web\n  name: web\nspec: {}';
    expect(result.manifest).toBe(rendered.manifest.replace(web(), patched));
    expect(result.hooks).toEqual(rendered.hooks);
    expect(postRender(rendered, {})).toEqual(rendered);
  });

  test('keep their values when they are written again', () => {
    const spec = '{big: 9007199254740993, million: 1000000, mode: 0644, word: "no", digits: "007", none: null}';
    const rendered = renderOf(`apiVersion: a.test/v1\nkind: A\nmetadata: {name: a}\nspec: ${spec}\nz: |+\n  last\n\n`);
    const [{ text, object }] = postRender(rendered, { labels: { a: 'b' } }).documents;
    expect(object).toEqual({ ...rendered.documents[0].object, metadata: { name: 'a', labels: { a: 'b' } } });
    expect(text).toContain('million: 1000000\n');
  });

  test('count as their items when they are lists', () => {
    const list = `apiVersion: v1\nkind: List\nitems: [${configMap('name: a')}, ${configMap('name: b')}]`;
    const patches = [{ patch: { $patch: 'delete' }, target: { name: 'a' } }];
    expect(objectsOf(postRender(renderOf(list), { patches, labels: { team: 'x' } }))).toEqual([
      {
        apiVersion: 'v1',
        kind: 'List',
        items: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'b', labels: { team: 'x' } } }],
      },
    ]);
  });

  test('get common metadata, but their selectors and pod templates do not', () => {
    const rendered = renderOf(web());
    const [object] = objectsOf(postRender(rendered, { labels: { app: 'shop' }, annotations: { owner: 'a' } }));
    expect(object.metadata).toEqual({ name: 'web', labels: { app: 'shop' }, annotations: { owner: 'a' } });
    expect(object.spec).toEqual(rendered.documents[0].object.spec);
  });
});

describe('hooks', () => {
  const images = [{ name: 'nginx', newName: 'mirror.test/nginx' }];

  test('get the image mirror too, unless they are left out', () => {
    const imageOf = ({ hooks: [hook] }) => mainOf(readDocument('', hook.manifest).object).image;
    expect(imageOf(postRender(renderOf(migrate), { images }))).toBe('mirror.test/nginx:1');
    expect(imageOf(postRender(renderOf(migrate), { images, includeHooks: false }))).toBe('nginx:1');
  });

  test('follow their patched annotations', () => {
    const annotate = (kind, annotations) => ({ target: { kind }, patch: { metadata: { annotations } } });
    const { documents, hooks } = postRender(renderOf(migrate, secret, web()), {
      patches: [
        annotate('Job', { 'helm.sh/hook': null }),
        annotate('Secret', { 'helm.sh/hook': 'pre-install', 'helm.sh/hook-weight': '-5' }),
      ],
    });
    expect(documents.map(({ object }) => object.kind)).toEqual(['Deployment', 'Job']);
    expect(hooks).toMatchObject([{ kind: 'Secret', events: ['pre-install'], weight: -5 }]);
  });

  test('are patched along with their twin in the manifest', () => {
    const rendered = renderOf(configMap('name: a'), configMap('name: a, annotations: {helm.sh/hook: pre-install}'));
    const result = postRender(rendered, { patches: [{ patch: 'kind: ConfigMap\nmetadata: {name: a}\ndata: {k: v}' }] });
    expect([result.manifest, result.hooks[0].manifest]).toEqual(Array(2).fill(expect.stringContaining('k: v')));
  });
});

describe('where kustomize drops a patch without a word, it is applied', () => {
  test.each([
    [
      'a port without its protocol',
      'ports: [{containerPort: 53, protocol: UDP}, {containerPort: 80, protocol: TCP}]',
      { ports: [{ containerPort: 53, name: 'dns' }] },
      {
        ports: [
          { containerPort: 53, protocol: 'UDP', name: 'dns' },
          { containerPort: 80, protocol: 'TCP' },
        ],
      },
    ],
    [
      'a port whose protocol only the patch gives',
      'ports: [{containerPort: 80}]',
      { ports: [{ containerPort: 80, protocol: 'TCP', name: 'http' }] },
      { ports: [{ containerPort: 80, protocol: 'TCP', name: 'http' }] },
    ],
    [
      'a variable that the chart lists twice',
      'env: [{name: A, value: a}, {name: A, value: b}]',
      { env: [{ name: 'A', value: 'c' }] },
      { env: [{ name: 'A', value: 'c' }] },
    ],
    ['an entry that is replaced', 'args: [a]', { $patch: 'replace', image: 'nginx:1', tty: true }, { tty: true }],
  ])('%s', (_, container, patch, expected) => {
    const [object] = objectsOf(postRender(renderOf(web(container)), inMain(patch)));
    expect(mainOf(object)).toEqual({ name: 'main', image: 'nginx:1', ...expected });
  });
});

describe('a patch without a target', () => {
  const marked = (namespaces, namespace) => {
    const rendered = renderOf(...namespaces.map((home) => configMap(`name: a, namespace: "${home}"`)));
    const patch = { kind: 'ConfigMap', metadata: { name: 'a', namespace }, data: {} };
    const objects = objectsOf(postRender(rendered, { patches: [{ patch }] }));
    return objects.filter(({ data }) => data).map(({ metadata }) => metadata.namespace);
  };

  test('finds its object whether or not the chart writes namespaces', () => {
    expect(marked(['shop'], '')).toEqual(['shop']);
    expect(marked([''], 'shop')).toEqual(['']);
    expect(marked(['', 'shop', 'other'], 'shop')).toEqual(['shop']);
  });

  test('never guesses between namespaces', () => {
    expect(() => marked(['shop', 'other'], '')).toThrow('ConfigMap/a is in several namespaces');
    expect(() => marked(['other'], 'shop')).toThrow('has another apiVersion or namespace');
  });
});

test('a target or an image that matches nothing gives a warning', () => {
  const settings = { patches: [{ target: { name: 'we' }, patch: {} }], images: [{ name: 'ngin', newTag: '2' }] };
  expect(postRender(renderOf(web()), settings).warnings).toEqual([
    'postRender.patches[0]: its target matches no object',
    'postRender.images[0]: no container has the image ngin',
  ]);
});

test.each([
  [{ patch: 'kind: Secret\nmetadata: {name: bd}' }, 'the chart has no Secret/bd; did you mean Secret/db?'],
  [{ patch: 'spec: {}' }, 'needs kind and metadata.name'],
  [{ patch: '# nothing' }, 'the patch is empty'],
  [{ patch: 'patches/hunter2.yaml' }, 'cannot name a file'],
  [{ patch: 'a: 1\n---\nb: 2', target: {} }, 'must be one document'],
  [{ patch: {}, target: { labelSelector: 'a: b' } }, 'target.labelSelector: must be terms such as a=b'],
  [{ patch: { stringData: 'hunter2' }, target: {} }, 'Secret/db: stringData is a map in the object, but a plain value'],
  [
    { patch: { stringData: { $patch: 'hunter2' } }, target: {} },
    '$patch in stringData must be merge, replace or delete',
  ],
  [{ patch: { $retainKeys: ['a'] }, target: {} }, '$retainKeys is not supported'],
  [{ patch: { a: [{ name: 'b', $patch: 'delete' }] }, target: {} }, 'a is replaced whole'],
  [inMain({ env: [{ value: 'hunter2' }] }).patches[0], 'containers.env in the patch needs its name'],
  [{ patch: [{ op: 'add', path: '/a' }], target: {} }, 'operation 1: add needs a value'],
  [{ patch: [{ op: 'remove', path: 'a' }], target: {} }, 'path must be a JSON pointer'],
  [{ patch: [{ op: 'remove', path: '/data/a' }], target: {} }, 'Secret/db: operation 1 (remove): /data does not exist'],
  [{ patch: [{ op: 'test', path: '/stringData/password', value: 'hunter2!' }], target: {} }, 'holds another value'],
  [{ patch: [{ op: 'add', path: '/stringData/password/a', value: 1 }], target: {} }, 'is neither a map nor a list'],
  [{ patch: [{ op: 'add', path: '/__proto__/a', value: 1 }], target: {} }, '/__proto__ does not exist'],
  [{ patch: [{ op: 'copy', from: '/constructor', path: '/a' }], target: {} }, '/constructor does not exist'],
])('%j is refused, without secrets', (patch, message) => {
  const run = () => postRender(renderOf(secret, web()), { patches: [patch] });
  expect(run).toThrow(message);
  expect(run).toThrow(/^postRender\.patches\[0\]: (?!.*hunter2)/s);
});

test('__proto__ is a key like any other', () => {
  const { patches } = everywhere('data: {__proto__: {polluted: a}, constructor: {prototype: {polluted: a}}}');
  patches.push({ target: {}, patch: [{ op: 'add', path: '/data/__proto__/more', value: 'b' }] });
  const [object] = objectsOf(postRender(renderOf(configMap('name: a')), { patches }));
  expect(JSON.stringify(object.data)).toBe(
    '{"__proto__":{"more":"b","polluted":"a"},"constructor":{"prototype":{"polluted":"a"}}}',
  );
  expect({}.polluted).toBeUndefined();
});

import { expect, test } from 'vitest';
import { listRule } from '../src/chart/list-keys.ts';
import { kube, kubectl, succeed } from './support/cluster.ts';

const openApi = async (path) => JSON.parse(await succeed(kubectl(['get', '--raw', `/openapi/v3/${path}`])));

/** Each list that can be merged into or lies in one that can, as its path and the rule that the schema states. */
function* listsOf(schemas, field, path) {
  const resolve = (schema) => schemas[(schema.allOf?.[0] ?? schema).$ref?.split('/').at(-1)] ?? schema;
  const schema = resolve(field);
  if (schema.type !== 'array') {
    for (const [name, child] of Object.entries(schema.properties ?? {})) {
      if (name !== 'status') yield* listsOf(schemas, child, [...path, name]);
    }
    return;
  }
  if ((schema['x-kubernetes-list-type'] ?? 'atomic') === 'atomic') return yield [path, undefined];
  const keys = schema['x-kubernetes-list-map-keys'] ?? [];
  const defaults = keys
    .map((key) => [key, resolve(schema.items).properties[key].default])
    .filter(([, value]) => Boolean(value));
  const patchMerges = /merge/.test(schema['x-kubernetes-patch-strategy'] ?? '');
  if (patchMerges) expect(schema['x-kubernetes-patch-merge-key'], path.join('.')).toBe(keys[0]);
  yield [path, { keys, patchMerges, ...(defaults.length > 0 && { defaults: Object.fromEntries(defaults) }) }];
  yield* listsOf(schemas, schema.items, path);
}

test('the table of keyed lists agrees with the API server for every built-in kind', async () => {
  const services = await kube.list({ apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' });
  const builtIn = services.items
    .filter(({ metadata }) => metadata.labels?.['kube-aggregator.kubernetes.io/automanaged'] === 'onstart')
    .map(({ spec }) => (spec.group ? `${spec.group}/${spec.version}` : spec.version));
  const { resources } = await kube.discover();
  const stated = {};
  const ours = {};
  for (const apiVersion of [...builtIn, 'apiregistration.k8s.io/v1']) {
    const { schemas } = (await openApi(`${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}`)).components;
    for (const { kind } of resources.filter((each) => each.apiVersion === apiVersion && each.verbs.includes('patch'))) {
      const schema = Object.values(schemas).find((each) => each['x-kubernetes-group-version-kind']?.[0].kind === kind);
      for (const [path, rule] of listsOf(schemas, schema, [])) {
        const place = `${apiVersion} ${kind} ${path.join('.')}`;
        stated[place] = rule;
        ours[place] = listRule(apiVersion, kind, path);
      }
    }
  }
  expect(stated['v1 Service spec.ports'].keys).toEqual(['port', 'protocol']);
  expect(ours).toEqual(stated);
});

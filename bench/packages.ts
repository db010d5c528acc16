import assert from 'node:assert/strict';
import { textAt } from '../src/base/json.ts';
import { createNamespaces } from './support/contestants.ts';
import type { Measured, SuiteOptions } from './support/figures.ts';
import { measureGrowth } from './support/growth.ts';
import { verifyDeployed, verifyRemoved } from './support/verify.ts';
import type { Cost, Workbench } from './support/workbench.ts';

/** The package `top`, which needs all the others. Each of those needs the one at half its number, and has one ConfigMap. */
function catalogFiles(namespace: string, count: number, versions: string[]): Record<string, string> {
  const needed = Array.from({ length: count - 1 }, (_, index) => `${namespace}-${index}`);
  const files = ['top', ...needed].flatMap((name, place) => {
    const own = name === 'top' ? versions : versions.slice(0, 1);
    const above = place > 1 ? needed.slice((place >> 1) - 1, place >> 1) : [];
    const dependencies = (name === 'top' ? needed : above).map((other) => ({ name: other, version: '1.x.x' }));
    const scope = name === 'top' ? { scope: 'Namespaced' } : { defaultNamespace: namespace };
    return [
      [`${name}/versions.yaml`, { latestVersion: own.at(-1), versions: own.map((version) => ({ version })) }],
      ...own.flatMap((version) => [
        [`${name}/${version}/package.yaml`, { name, ...scope, dependencies, manifests: [{ url: 'map.yaml' }] }],
        [`${name}/${version}/map.yaml`, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { version } }],
      ]),
    ];
  });
  const index = ['index.yaml', { packages: ['top', ...needed].map((name) => ({ name })) }];
  return Object.fromEntries([index, ...files].map(([path, content]) => [path, JSON.stringify(content)]));
}

async function measureLife(bench: Workbench, count: number): Promise<Record<string, Cost>> {
  const namespace = `packages-${count}`;
  await createNamespaces(bench, [namespace]);
  const publish = (...versions: string[]): string =>
    bench.writeFolder(namespace, catalogFiles(namespace, count, versions));
  const run = (...words: string[]): Promise<Cost> => bench.measureDavit([...words, '-n', namespace, '--yes']);
  const add = ['add', 'top', '--catalog', publish('v1.0.0')];
  const costs: Record<string, Cost> = {};
  costs['`add --dry-run`'] = await run(...add, '--dry-run');
  costs['`add`'] = await run(...add);
  costs['`add` again, with no change'] = await run(...add);
  await verifyDeployed(bench.kube, { namespace, releases: count, revision: 1 });
  publish('v1.0.0', 'v1.1.0');
  costs['`update` of the top package'] = await run('update', 'top');
  const objects = await verifyDeployed(bench.kube, { namespace, releases: count });
  assert.equal(objects.filter((object) => textAt(object, 'data', 'version') === 'v1.1.0').length, 1);
  costs['`remove`'] = await run('remove', 'top');
  await verifyRemoved(bench.kube, namespace, objects);
  return costs;
}

/** A package with its dependencies, and one with ten times as many. */
export function benchPackages({ sized }: SuiteOptions): Promise<Measured> {
  return measureGrowth('packages', { warmUp: 1, size: Math.max(sized(5), 2) }, measureLife);
}

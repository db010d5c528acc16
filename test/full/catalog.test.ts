import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mapLimited } from '../../src/base/limit.ts';
import { readYaml } from '../../src/go/yaml/read.ts';
import { resolvePackage } from '../../src/kinds/package/resolve.ts';
import { packageSpec } from '../../src/spec/package.ts';
import { startServer, testStore } from '../support/chart-servers.ts';
import { davit, newNamespace, succeed } from '../support/cluster.ts';

const standIns = {
  'cert-manager': 'cert-manager',
  'ingress-nginx': 'ingress-nginx',
  'kubernetes-dashboard': 'stable-kubernetes-dashboard',
};

/** The corpus on loopback. No address in it leads anywhere else: what it does not hold has a stand-in. */
async function startMirror() {
  const corpus = process.env.DAVIT_CORPUS;
  if (!corpus) throw new Error('set DAVIT_CORPUS to the folder that holds glasskube/ and charts/');
  const root = join(corpus, 'glasskube');
  const { url, paths } = await startServer();
  const entries = {};
  for (const file of readdirSync(root, { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.yaml'),
  )) {
    let text = readFileSync(join(root, file), 'utf8');
    if (file.endsWith('package.yaml')) {
      text = text
        .replaceAll('https://glasskube.github.io/packages/packages', url)
        .replace(/(repositoryUrl: ).*/, `$1${url}/charts`)
        .replace(/https:\/\/(?!%)/g, `${url}/remote/`);
      const { helm, manifests = [] } = readYaml(text) as {
        helm?: Record<string, string>;
        manifests?: { url: string }[];
      };
      for (const [index, manifest] of manifests.entries())
        if (manifest.url.includes('/remote/'))
          paths.set(
            manifest.url.slice(url.length),
            `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: stand-in-${index}}\n`,
          );
      if (helm) {
        const { chartName: name = '', chartVersion: version } = helm;
        entries[name] = [...(entries[name] ?? []), { name, version, urls: [`${name}.tgz`] }];
        paths.set(`/charts/${name}.tgz`, readFileSync(join(corpus, 'charts', `${standIns[name] ?? 'podinfo'}.tgz`)));
      }
    }
    paths.set(`/${file}`, text);
  }
  paths.set('/charts/index.yaml', JSON.stringify({ apiVersion: 'v1', entries }));
  return { url, names: readdirSync(root).filter((name) => !name.includes('.')) };
}

test('every version of every package is listed and resolves', async () => {
  const { url, names } = await startMirror();
  const listed = JSON.parse(await succeed(davit(['search', '--catalog', url, '-o', 'json'])));
  expect(listed.map(({ name }) => name)).toEqual(names.sort());
  const references = {
    namespace: 'a',
    charts: testStore(undefined, { freshForMs: 60_000 }),
    locate: String,
    readFile: () => undefined,
  };
  const catalog = await references.charts.catalog({ url });
  for (const name of names)
    for (const version of (await catalog.versions(name)).all) {
      const settings = name === 'k8sgpt-operator' ? { openaiApiKey: 'sk-'.padEnd(50, 'x') } : {};
      const spec = packageSpec().parse({ catalog: { url }, version, settings });
      const { nodes, wanted } = await resolvePackage({ name, spec, references, manager: undefined }, undefined);
      expect([wanted.version, (await Promise.all(nodes.map((node) => node.resolve()))).length > 0]).toEqual([
        version,
        true,
      ]);
    }
});

test('five packages install, one through a dependency, and are removed again', async () => {
  const [{ url }, namespace] = await Promise.all([startMirror(), newNamespace()]);
  const names = ['gpu-operator', 'ingress-nginx', 'akri', 'caddy-ingress-controller', 'argo-cd'];
  const run = async (...args) => {
    const results = await mapLimited(names, 5, (name) =>
      succeed(davit([...args, name, '-n', namespace, '-o', 'json'])),
    );
    return results.flatMap((text): string[] => JSON.parse(text).releases.map(({ name }) => name)).sort();
  };
  const charts = [...names.slice(0, 4), 'node-feature-discovery'].map((name) => `${name}-${name}`);
  const releases = [...charts, 'argo-cd-manifests'].sort();
  expect(await run('add', '--catalog', url)).toEqual(releases);
  expect(await run('remove')).toEqual(releases);
});

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readYaml } from '../../src/go/yaml/read.ts';
import { parseWatches } from '../../src/kinds/watched/watches-file.ts';
import { refOf } from '../../src/kube/refs.ts';
import { eventually, kube, kubectl, newNamespace, succeed, writeFolder } from '../support/cluster.ts';
import { startController } from '../support/controller.ts';
import { database, sdkFinalizer, TestOperator } from '../support/operator.ts';
import { configMap } from '../support/releases.ts';

const corpus = process.env.DAVIT_CORPUS;
if (!corpus) throw new Error('set DAVIT_CORPUS to the folder that holds helm-operator/');
const folder = join(corpus, 'helm-operator');
const files = readdirSync(folder, { recursive: true, encoding: 'utf8' });
const named = (pattern) => files.filter((name) => pattern.test(name));

test('the corpus has watches files and sample resources', () => {
  expect(Math.min(named(/watches.*\.yaml$/).length, named(/cr\.yaml$/).length)).toBeGreaterThan(0);
});

test.each(named(/watches.*\.yaml$/))('%s loads, with no variable set', (name) => {
  const source = readFileSync(join(folder, name));
  const watches = parseWatches(source, name, {});
  expect(watches.map(({ kind, overrides }) => [kind, overrides.map(({ path }) => path)])).toEqual(
    readYaml(source).map(({ kind, overrideValues = {} }) => [kind, Object.keys(overrideValues)]),
  );
});

describe.concurrent('with the controller', () => {
  // The corpus has no charts, so this one stands in. It only records its values.
  const template =
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\ndata: {json: {{ toJson .Values | quote }}}';

  test.each(named(/cr\.yaml$/).map(dirname))("%s's sample becomes a release", async (name) => {
    const [file, crd, sample] = ['watches', 'crd', 'cr'].map((base) => join(folder, name, `${base}.yaml`));
    const text = readFileSync(file, 'utf8');
    const [{ chart, overrideValues = {} }] = readYaml(text);
    const cwd = writeFolder({
      [`${chart}/Chart.yaml`]: 'apiVersion: v2\nname: recorder\nversion: 1.0.0',
      [`${chart}/templates/values.yaml`]: template,
    });
    const namespace = await newNamespace();
    const env = Object.fromEntries([...text.matchAll(/\$\{(\w+)/g)].map(([, variable]) => [variable, namespace]));
    const run = (...args) => succeed(kubectl([...args, '--namespace', namespace]));
    await run('apply', '-f', crd);
    await run('wait', '-f', crd, '--for=condition=Established');
    const ports = ['--metrics-bind-address=0', '--health-probe-bind-address=0'];
    const controller = startController([`--watches-file=${file}`, ...ports], {
      cwd,
      env: { ...env, WATCH_NAMESPACE: namespace },
    });
    await run('apply', '-f', sample);
    await run('wait', '-f', sample, '--for=condition=Deployed', '--timeout=2m');

    const expected = JSON.parse(await run('get', '-f', sample, '-o', 'json')).spec;
    for (const [path, written] of Object.entries(overrideValues)) {
      const keys = path.split('.');
      const parent = keys.slice(0, -1).reduce((map, key) => (map[key] ??= {}), expected);
      const value = written.replace(/\$\{\w+\}/, namespace);
      parent[keys.at(-1)] = value === `{${namespace}}` ? [namespace] : value;
    }
    expect(JSON.parse(await run('get', 'configmap', 'values', '-o', 'jsonpath={.data.json}'))).toEqual(expected);
    await run('delete', '-f', sample, '--timeout=2m');
    expect(await run('get', 'configmap', 'values', '--ignore-not-found')).toBe('');
    await controller.stop();
    await run('delete', '-f', crd, '--wait=false');
  });

  // The garbage collector takes up to 30 seconds to learn of a new kind.
  test('a foreground deletion takes no data and no record, even while the controller is down', async () => {
    const operator = new TestOperator();
    await operator.define('App');
    const sites = await Promise.all([operator.site(), operator.site()]);
    const [fresh, adopted] = sites;
    const spec = { extra: [...database('db'), configMap('passing')] };
    await fresh.create('App', 'web', { spec });
    await adopted.installAsSdk(await adopted.create('App', 'web', { spec }, { finalizers: [sdkFinalizer] }), spec);
    let controller = operator.start([{ kind: 'App' }]);
    for (const site of sites) await site.until('web', { status: 'True' }, 'Ready', 'App');
    await controller.stop();

    const survivors = async (site, ...refs) => {
      const objects = await Promise.all(refs.map((ref) => site.get(...ref)));
      return objects.filter((object) => object && !object.metadata.deletionTimestamp).length;
    };
    const data = [
      ['PersistentVolumeClaim', 'db'],
      ['Secret', 'db'],
    ];
    for (const site of sites) await kube.delete(refOf(await site.get('App', 'web')), { propagation: 'Foreground' });
    for (const site of sites) {
      const collected = async () =>
        expect((await site.get('App', 'web')).metadata.finalizers).not.toContain('foregroundDeletion');
      await eventually(collected, 180_000);
      expect(await survivors(site, ['Deployment', 'db'], ['ConfigMap', 'passing'])).toBe(0);
      expect([await survivors(site, ...data), await site.history('web')]).toEqual([2, ['1 deployed']]);
    }

    controller = operator.start([{ kind: 'App' }]);
    for (const site of sites) {
      await site.gone('App', 'web');
      expect([await survivors(site, ...data), await site.history('web')]).toEqual([2, []]);
    }
    await controller.stop();
    await operator.remove();
  });
});

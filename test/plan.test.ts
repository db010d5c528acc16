import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { davit, kube, succeed, uniqueName } from './support/cluster.ts';
import {
  claim,
  configMap,
  deployment,
  hook,
  job,
  newRelease,
  openProxy,
  TestRelease,
  widgetDefinition,
} from './support/releases.ts';

const summary = ({ objects }) => objects.map(({ action, ref }) => `${action} ${ref.kind}/${ref.name}`).sort();

async function planned(args, options) {
  const { releases } = JSON.parse(await succeed(davit(['plan', ...args, '-o', 'json'], options)));
  return releases.map(({ result }) => result);
}

describe.concurrent('davit plan', () => {
  test('shows each kind of change against what is live, and writes nothing', async () => {
    const release = await newRelease();
    await release.deploy([
      configMap('edited', { a: '1', text: 'one\ntwo\nthree\n' }),
      configMap('dropped'),
      claim('data'),
      job('task'),
      deployment('web'),
    ]);
    await kube.patch(
      refOf(await release.live(configMap('edited'))),
      'merge',
      { data: { a: 'mine' } },
      { fieldManager: 'kubectl-edit' },
    );
    const next = [
      configMap('edited', { a: '1', text: 'one\n2\nthree\n' }),
      configMap('added'),
      job('task', { image: 'app:2' }),
      deployment('web'),
      hook(job('migrate'), 'pre-upgrade'),
      hook(job('seed'), 'post-install'),
    ];
    const file = ['-f', release.declare(next)];
    const proxy = await openProxy();
    const [plan] = await planned(file, proxy);
    expect(summary(plan)).toEqual([
      'change ConfigMap/edited',
      'create ConfigMap/added',
      'delete ConfigMap/dropped',
      'keep PersistentVolumeClaim/data',
      'recreate Job/task',
    ]);
    expect(plan).toMatchObject({
      action: 'upgrade',
      revision: 2,
      hooks: [{ event: 'pre-upgrade', ref: { name: 'migrate' } }],
    });
    const fields = plan.objects.flatMap((object) => object.fields ?? []);
    expect(fields).toContainEqual({ path: 'data.a', before: 'mine', after: '1', owner: 'kubectl-edit' });
    expect(fields.map(({ path }) => path)).toEqual([
      'data.a',
      'data.text',
      'spec.template.spec.containers[main].image',
    ]);

    const plain = await davit(['plan', ...file, '--exit-code'], proxy);
    expect(plain.code).toBe(2);
    expect(plain.stdout).toMatch(
      /data\.a \(set by kubectl-edit\):\n +- mine\n +\+ "1"\n +data\.text:\n +one\n +- two\n +\+ 2\n/,
    );
    expect(plain.stdout).not.toContain('\x1b');
    expect(await succeed(davit(['plan', ...file], { ...proxy, env: { FORCE_COLOR: '1' } }))).toContain(
      '\x1b[32m+ create',
    );
    expect(proxy.writes()).toEqual([]);

    await succeed(davit(['apply', ...file]));
    expect(await davit(['plan', ...file, '--exit-code'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('no changes'),
    });
    const [removal] = await planned([...file, '--delete']);
    expect(summary(removal)).toEqual([
      'delete ConfigMap/added',
      'delete ConfigMap/edited',
      'delete Deployment/web',
      'delete Job/task',
    ]);
  });

  test('works for a whole file before its namespaces and CRDs exist', async () => {
    const namespace = uniqueName('unborn');
    const definition = widgetDefinition(`${namespace}.example.com`);
    const widget = (name) => ({ apiVersion: `${definition.spec.group}/v1`, kind: 'Widget', metadata: { name } });
    const operator = new TestRelease({ name: 'operator', namespace }).declare(
      [widget('own')],
      {},
      { 'crds/w.yaml': JSON.stringify(definition) },
    );
    const user = new TestRelease({ name: 'user', namespace: 'default' }).declare([widget('theirs')], {
      dependsOn: [`${namespace}/operator`],
      releaseName: namespace,
    });
    const input = [user, operator].map((path) => readFileSync(path, 'utf8')).join('\n---\n');
    const plans = await planned(['-f', '-'], { input });
    expect(plans.map(summary)).toEqual([
      [
        `create CustomResourceDefinition/${definition.metadata.name}`,
        `create Namespace/${namespace}`,
        'create Widget/own',
      ],
      ['create Widget/theirs'],
    ]);
    expect(plans[1].objects[0].unchecked).toContain('dependencies');
    expect(await kube.get(refOf(definition))).toBeUndefined();
  });

  test('names a value that prints with an exponent', async () => {
    const release = await newRelease();
    const file = release.declare([configMap('a', { limit: '{{ .Values.cache.bytes }}' })], {
      values: { cache: { bytes: 1000000 } },
    });
    expect(await succeed(davit(['plan', '-f', file]))).toContain('the value cache.bytes prints as 1e+06');
    await succeed(davit(['apply', '-f', file]));
    expect((await release.live(configMap('a'))).data.limit).toBe('1e+06');
  });

  test('fails on what the server would refuse', async () => {
    const file = (await newRelease()).declare([deployment('web', { spec: { replicas: -1 } })]);
    expect(await davit(['plan', '-f', file, '--exit-code'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('spec.replicas'),
    });
  });
});

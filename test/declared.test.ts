import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { davit, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { demoChart } from './support/controller.ts';
import { configMap, secret } from './support/releases.ts';
import { broken, TestStack } from './support/stacks.ts';

const chart = { path: 'demo' };
const resource = (kind, name, spec) => ({ apiVersion: 'davit.dev/v1alpha1', kind, metadata: { name }, spec });
const release = (name, spec = {}) => resource('Release', name, { chart, ...spec });

function commandsFor(namespace, resources, files = {}) {
  const text = resources.map((one) => JSON.stringify(one)).join('\n---\n');
  const file = join(writeFolder({ ...demoChart, ...files, 'all.yaml': text }), 'all.yaml');
  return (command, ...flags) => davit([command, '-f', file, '-n', namespace, ...flags]);
}

describe.concurrent('declared resources', () => {
  it('are applied in order into new namespaces, and deleted in reverse', async () => {
    const [namespace, other] = [uniqueName('declared'), uniqueName('other')];
    const run = commandsFor(namespace, [
      release('web', { dependsOn: ['middle'], targetNamespace: other }),
      resource('Stack', 'middle', { dependsOn: ['db'], releases: [{ name: 'api', chart }] }),
      release('db', { values: { web: { pod: { 'sandbox.davit.dev/start-delay': '300ms' } } } }),
    ]);
    const { stdout, stderr } = await run('apply', '-o', 'json');
    expect(stderr).toMatch(/db: installed\n.*api: applying.*api: installed\n.*web: applying/s);
    expect(JSON.parse(stdout)).toMatchObject({
      resources: [
        { name: 'db' },
        { kind: 'Stack', status: 'succeeded', details: { phase: 'Succeeded' } },
        { name: 'web' },
      ],
      releases: [{ namespace }, { name: 'api' }, { namespace: other, result: { action: 'install', revision: 1 } }],
    });
    expect(await run('plan', '--exit-code')).toMatchObject({ code: 0 });
    expect((await run('delete')).stderr).toMatch(
      /web: uninstalled\n.*api: deleting.*api: uninstalled\n.*db: deleting/s,
    );
    expect(await new TestStack(namespace).heads()).toEqual({});
  });

  it('skip what depends on a failure, and go on with the rest', async () => {
    const run = commandsFor(await newNamespace(), [
      release('db', { values: broken }),
      release('web', { dependsOn: ['db'] }),
      release('docs'),
    ]);
    const { code, stdout, stderr } = await run('apply');
    expect(code).toBe(1);
    expect(stdout).toMatch(/db .*failed\nweb .*skipped: \S+db failed\ndocs .*installed\n/);
    expect(stderr).toContain('the hull leaks');
  });

  it('take values from files, ConfigMaps and Secrets, in order, and render without a cluster', async () => {
    const namespace = await newNamespace();
    const sources = [
      configMap('settings', { 'values.yaml': 'b: map\nc: map' }),
      secret('login', { all: 'c: secret\nd: secret', one: '007' }),
    ];
    for (const object of sources) await kube.create({ ...object, metadata: { ...object.metadata, namespace } });
    const valuesFrom = [
      { file: 'first.yaml' },
      { configMap: 'settings' },
      { secret: 'login', key: 'all' },
      { secret: 'login', key: 'one', targetPath: 'e.f' },
      { secret: 'absent', optional: true },
    ];
    const run = commandsFor(namespace, [release('web', { valuesFrom, values: { d: 'inline' } })], {
      'first.yaml': 'a: file\nb: file\n',
      'demo/templates/all.yaml':
        '{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {text: {{ omit .Values "text" | toJson | quote }} }}',
    });
    await succeed(run('apply'));
    expect(JSON.parse((await new TestStack(namespace).texts()).web)).toEqual({
      a: 'file',
      b: 'map',
      c: 'secret',
      d: 'inline',
      e: { f: '007' },
    });
    const { stdout, stderr } = await run('render', '--kubeconfig', '/dev/null');
    expect(stdout).toContain('PLACEHOLDER-login-one');
    expect(stderr).toContain('settings is left out');
  });

  it.each([
    [[release('a', { dependsOn: ['b'] }), release('b', { dependsOn: ['a'] })], 'cycle: shop/a -> shop/b -> shop/a'],
    [
      [resource('Stack', 's', { releases: [{ name: 'web', chart, dependsOn: ['wep'] }] })],
      'Stack shop/s: web depends on wep',
    ],
    [
      [
        resource('Stack', 's', {
          releases: [
            { name: 'a', chart },
            { name: 'a', chart },
          ],
        }),
      ],
      'spec.releases has two entries named a',
    ],
    [[release('a'), resource('Stack', 's', { releases: [{ name: 'a', chart }] })], 'both declare the release shop/a'],
  ])('are refused by name: %#', async (resources, message) => {
    expect(await commandsFor('shop', resources)('render')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  });
});

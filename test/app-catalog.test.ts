import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AppTrial, trialChart } from './support/app-trials.ts';
import { under } from './support/chart-builder.ts';
import { davit, succeed, writeFolder } from './support/cluster.ts';
import { writeFiles } from './support/helm-oracle.ts';

const market = () =>
  writeFolder({
    ...under('notes', trialChart()),
    ...under('old', { ...trialChart({ name: 'old' }), '.suspend': '' }),
    'gone/.remove': '',
    'broken/OlaresManifest.yaml': '{',
    'README.md': 'Apps',
  });

test.concurrent('a git repository of apps is searched and shown, without what is withdrawn or removed', async () => {
  const folder = market();
  const identity = ['-c', 'user.name=alice', '-c', 'user.email=alice@example.test'];
  for (const words of [
    ['init', '-q', '-b', 'main'],
    ['add', '.'],
    [...identity, 'commit', '-qm', 'Apps'],
  ])
    execFileSync('git', words, { cwd: folder });
  const run = (...words) => davit([...words, '--catalog', `file://${folder}#main`, '-o', 'json']);
  expect(JSON.parse(await succeed(run('search'))).map(({ name }) => name)).toEqual(['broken', 'notes']);
  const { valueDefinitions } = JSON.parse(await succeed(run('show', 'notes')));
  expect(valueDefinitions.GREETING).toMatchObject({ type: 'text', defaultValue: 'hello' });
  expect((await run('show', 'gone')).stderr).toContain('gone has been removed');
});

test.concurrent('an app of a catalogue is added for an owner, updated and removed', async () => {
  const [trial, folder] = [new AppTrial(), market()];
  const catalog = trial.resource('Catalog', 'market', { path: folder });
  await succeed(davit(['apply', ...trial.file(catalog)]));
  const run = (...words) => davit([...words, '-n', trial.home]);
  expect((await run('add', 'notes')).stderr).toContain('davit add notes --owner');
  expect((await run('add', 'old', '--owner', trial.owner)).stderr).toContain('has been withdrawn');
  await succeed(run('add', 'notes', '--owner', trial.owner, '--set', 'GREETING=ahoy'));
  await writeFiles(join(folder, 'notes'), trialChart({ version: '1.1.0' }));
  await succeed(run('update', 'notes'));
  expect(await trial.running()).toBe('web:1.1.0 ahoy');
  await succeed(run('remove', 'notes'));
  expect(await trial.get('Deployment')).toBeUndefined();
});

test.concurrent('what a plain cluster lacks is named before anything is written', async () => {
  const trial = new AppTrial();
  const object = (apiVersion, kind, namespace) => ({ apiVersion, kind, metadata: { name: 'x', namespace } });
  const extra = [
    object('apr.bytetrade.io/v1alpha1', 'MiddlewareRequest'),
    object('traefik.containo.us/v1alpha1', 'IngressRoute'),
    object('v1', 'ConfigMap', `user-system-${trial.owner}`),
    object('v1', 'ConfigMap', 'kube-system'),
  ];
  const { stderr } = await trial.apply({ values: { extra } });
  expect(stderr).toMatch(/MiddlewareRequest .* only Olares has/);
  expect(stderr).toContain("Traefik's old kind IngressRoute");
  expect(stderr).toContain(`user-system-${trial.owner}, which only Olares has`);
  expect(stderr).toContain('kube-system, which is not its own');
  expect([await trial.hasNamespace(), await trial.record()]).toEqual([false, undefined]);
});

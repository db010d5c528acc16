import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  basic,
  chartArchive,
  chartYaml,
  failureOf,
  helmIn,
  startRepository,
  testFolder,
  testStore,
} from '../../test/support/chart-servers.ts';
import { writeFiles } from '../../test/support/helm-oracle.ts';

const needing = (name, ...dependencies) => chartYaml(name, '1.0.0', `dependencies: ${JSON.stringify(dependencies)}\n`);
const contents = (chart) => chart.subcharts.map(({ metadata }) => `${metadata.name} ${metadata.version}`).sort();

async function inFolder(files) {
  const home = testFolder();
  await writeFiles(home, files);
  return { home, load: (options) => testStore(home).load({ path: join(home, 'web') }, options) };
}

test("missing dependencies come as Helm's lock says, and the chart's folder is left alone", async () => {
  const server = await startRepository({ authorization: basic('ann', 'pw') });
  await server.publish('db', '1.0.0');
  await server.publish('queue', '1.0.0');
  const yaml = needing(
    'web',
    { name: 'db', version: '>=1.0.0 <2', repository: server.url, condition: 'a&b', tags: ['é'], enabled: true },
    { name: 'db', version: '^1', repository: server.url, alias: 'replica' },
    { name: 'queue', version: '1.x', repository: '@shop', 'import-values': ['a', { parent: 'p', child: 'c' }] },
    { name: 'common', version: '*', repository: 'file://../common' },
  );
  const { home, load } = await inFolder({ 'web/Chart.yaml': yaml, 'common/Chart.yaml': chartYaml('common', '0.1.0') });
  await helmIn(home, 'repo', 'add', 'shop', server.url, '--username', 'ann', '--password', 'pw');
  await helmIn(home, 'dependency', 'update', 'web');
  await server.publish('db', '1.5.0');
  await server.publish('queue', '1.5.0');
  const locked = ['common 0.1.0', 'db 1.0.0', 'queue 1.0.0'];

  server.requests.length = 0;
  expect(contents(await load())).toEqual(locked);
  expect(server.requests).toEqual([]);

  rmSync(join(home, 'web/charts'), { recursive: true });
  expect(contents(await load())).toEqual(locked);
  expect(contents(await load({ ignoreLock: true }))).toEqual(['common 0.1.0', 'db 1.5.0', 'queue 1.5.0']);
  expect(readdirSync(join(home, 'web')).sort()).toEqual(['Chart.lock', 'Chart.yaml']);

  await server.stop();
  expect(contents(await load())).toEqual(locked);

  await writeFiles(home, { 'web/Chart.yaml': yaml.replace('1.x', '1.5.0') });
  expect((await failureOf(load())).message).toBe('chart web: Chart.lock is out of sync with Chart.yaml');
});

test('requirements.lock counts for a chart of apiVersion v1', async () => {
  const { home, load } = await inFolder({
    'web/Chart.yaml': 'apiVersion: v1\nname: web\nversion: 1.0.0\n',
    'web/requirements.yaml': 'dependencies: [{name: db, version: ^1, repository: "file://../db"}]',
    'db/Chart.yaml': chartYaml('db', '1.0.0'),
  });
  await helmIn(home, 'dependency', 'update', 'web');
  rmSync(join(home, 'web/charts'), { recursive: true });
  expect(contents(await load())).toEqual(['db 1.0.0']);
  await writeFiles(home, { 'db/Chart.yaml': chartYaml('db', '1.1.0') });
  expect((await failureOf(load())).message).toBe('dependency db of web: file://../db holds db 1.1.0, not 1.0.0');
});

test('a folder gets its own dependencies too, and an edit there shows in the next load', async () => {
  const home = testFolder();
  await writeFiles(home, {
    'web/Chart.yaml': needing('web', { name: 'db', version: '1.0.0', repository: 'file://../lib/db/' }),
    'lib/db/Chart.yaml': needing('db', { name: 'common', version: '*', repository: 'file://../common' }),
    'lib/common/Chart.yaml': chartYaml('common', '1.0.0'),
  });
  const store = testStore(home);
  const inner = async () => contents((await store.load({ path: join(home, 'web'), git: undefined })).subcharts[0]);
  expect(await inner()).toEqual(['common 1.0.0']);
  await writeFiles(home, { 'lib/common/Chart.yaml': chartYaml('common', '2.0.0') });
  expect(await inner()).toEqual(['common 2.0.0']);
});

test.each([
  ['no repository', { name: 'db' }, 'missing in charts/ directory: db'],
  ['a cycle', { name: 'web', repository: 'file://.' }, 'form a cycle'],
  ['another name', { name: 'cache', repository: 'file://../db' }, 'holds a chart named db'],
  ['an unknown alias', { name: 'db', repository: 'alias:shop' }, 'repo shop not found'],
  ['a bare word', { name: 'db', repository: 'shop' }, 'dependency db of web: "shop" is not a URL'],
])('a dependency with %s is an error', async (_, dependency, message) => {
  const { load } = await inFolder({
    'web/Chart.yaml': needing('web', { version: '1.0.0', ...dependency }),
    'db/Chart.yaml': chartYaml('db', '1.0.0'),
  });
  expect((await failureOf(load())).message).toContain(message);
});

test('a chart cannot have the credentials sent to a host of its choice', async () => {
  const server = await startRepository();
  await server.publish('db', '1.0.0');
  const { load } = await inFolder({
    'web/Chart.yaml': needing('web', { name: 'db', version: '^1', repository: server.url }),
  });
  await load({ credentials: { username: 'ann', password: 'pw' } });
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
});

test('an archive must bring its dependencies', async () => {
  const { home } = await inFolder({ 'db/Chart.yaml': chartYaml('db', '1.0.0') });
  const files = { 'Chart.yaml': needing('web', { name: 'db', version: '1.0.0', repository: `file://${home}/db` }) };
  await writeFiles(home, { 'web.tgz': await chartArchive('web', '1.0.0', files) });
  const server = await startRepository();
  server.paths.set('/web.tgz', readFileSync(join(home, 'web.tgz')));
  for (const source of [{ path: join(home, 'web.tgz') }, { url: `${server.url}/web.tgz` }])
    expect((await failureOf(testStore().load(source))).code).toBe('dependency-missing');
});

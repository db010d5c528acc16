import { spawn } from 'node:child_process';
import { renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  basic,
  chartYaml,
  failureOf,
  redirectTo,
  startServer,
  testFolder,
  testKeyPair,
  testStore,
  versionOf,
} from '../../../test/support/chart-servers.ts';
import { writeFiles } from '../../../test/support/helm-oracle.ts';
import { startProcess, succeed } from '../../../test/support/process.ts';
import { parseGitRemote } from './git.ts';

const credentials = { username: 'ann', password: 'pw' };

async function createRepository() {
  const root = testFolder();
  const folder = join(root, 'charts');
  const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: '1' };
  const git = async (...words) => (await succeed(startProcess('git', ['-C', folder, ...words], { env }).result)).trim();
  const commit = async (version, files = {}) => {
    await writeFiles(folder, { 'apps/web/Chart.yaml': chartYaml('web', version), ...files });
    await git('add', '.');
    await git('commit', '-m', version);
    return git('rev-parse', 'HEAD');
  };
  await writeFiles(root, { '.gitconfig': '[user]\nname=test\nemail=test@example.com\n', 'charts/README': '' });
  await git('init', '-b', 'main');
  return { root, folder, git, commit };
}

/** Git's own HTTP server, which speaks CGI. */
function gitBackend(root) {
  return (request, response) => {
    const url = new URL(request.url, 'http://server');
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol'],
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
    };
    const child = spawn('git', ['http-backend'], { env });
    request.pipe(child.stdin.on('error', () => {}));
    void child.stdout.toArray().then((chunks) => {
      const reply = Buffer.concat(chunks);
      const end = reply.indexOf('\r\n\r\n');
      const head = reply.toString('latin1', 0, end);
      response.writeHead(Number(/Status: (\d+)/.exec(head)?.[1] ?? 200), {
        'content-type': /Type: (.*)/.exec(head)?.[1] ?? '',
      });
      response.end(reply.subarray(end + 4));
    });
  };
}

test('a branch is followed; a tag and a commit stay', async () => {
  const { folder, git, commit } = await createRepository();
  const first = await commit('1.0.0');
  await git('tag', '-a', 'v1', '-m', 'v1');
  await git('branch', 'old/main');
  await commit('2.0.0');
  const store = testStore();
  const at = (ref) => store.load({ git: folder, ref, path: 'apps/web' });
  for (const ref of [first, first.slice(0, 8), 'v1', 'old/main']) expect(await versionOf(at(ref))).toBe('1.0.0');
  expect(await versionOf(at(undefined))).toBe('2.0.0');
  await commit('3.0.0');
  expect(await versionOf(at('main'))).toBe('3.0.0');
  for (const ref of ['absent', 'abcdef12', 'a'.repeat(40)])
    expect((await failureOf(at(ref))).code).toBe('version-not-found');
  renameSync(folder, `${folder}-gone`);
  expect(await versionOf(at(first))).toBe('1.0.0');
});

test('a version range picks the newest tag in it', async () => {
  const { folder, git, commit } = await createRepository();
  for (const tag of ['v1.2.0', 'v1.10.0', '2.0.0-rc.1', 'nightly']) {
    await commit(tag === 'nightly' ? '9.0.0' : tag.replace('v', ''));
    await git('tag', '-a', tag, '-m', tag);
  }
  const at = (version) => testStore().load({ git: folder, version, path: 'apps/web' });
  expect(await versionOf(at('>=1.0.0'))).toBe('1.10.0');
  expect((await failureOf(at('^3'))).code).toBe('version-not-found');
});

test('files arrive as committed, with siblings as dependencies, and nothing from outside', async () => {
  const { root, folder, commit } = await createRepository();
  const needs = (path) =>
    chartYaml('web', '1.0.0', `dependencies: [{name: db, version: 1.0.0, repository: "file://${path}"}]`);
  await writeFiles(root, { 'db/Chart.yaml': chartYaml('db', '1.0.0') });
  symlinkSync(join(root, 'db'), join(folder, 'link'));
  await commit('1.0.0', {
    'apps/web/Chart.yaml': needs('../../db'),
    'apps/web/lines.txt': 'a\nb\n',
    'db/Chart.yaml': chartYaml('db', '1.0.0'),
    'absolute/Chart.yaml': needs(join(root, 'db')),
  });
  const home = testFolder();
  await writeFiles(home, { '.gitconfig': '[core]\nautocrlf=true\n' });
  const store = testStore(home, { env: { GIT_DIR: join(folder, '.git') } });
  const chart = await store.load({ git: `file://${folder}`, path: '/apps/web/' });
  expect(chart.subcharts.map(({ metadata }) => metadata.name)).toEqual(['db']);
  expect(chart.files.find(({ name }) => name === 'lines.txt').data.toString()).toBe('a\nb\n');
  for (const path of ['..', 'link', 'absolute'])
    expect((await failureOf(store.load({ git: folder, path }))).message).toContain('leads outside the git repository');
  expect((await failureOf(store.load({ git: folder, path: 'apps' }))).message).toMatch(
    / at \w{12}: \.\/apps: Chart.yaml/,
  );
});

test('over HTTPS with a login: one fetch for several charts, and a tag offline', async () => {
  const { root, git, commit } = await createRepository();
  await commit('1.0.0', { 'db/Chart.yaml': chartYaml('db', '2.0.0') });
  await git('tag', 'v1');
  const server = await startServer({ tls: 'mutual', authorization: basic('ann', 'pw'), otherwise: gitBackend(root) });
  const pair = await testKeyPair();
  const tls = { ...pair, ca: pair.cert };
  const store = testStore(testFolder(), { tenants: {} });
  const at = (ref, path, login = credentials) =>
    store.load(
      { git: `${server.url.replace('127.0.0.1', 'localhost')}/charts`, ref, path },
      { credentials: { ...tls, ...login } },
    );
  const head = await git('rev-parse', 'HEAD');
  expect(await Promise.all([versionOf(at(head, 'apps/web')), versionOf(at(head, 'db'))])).toEqual(['1.0.0', '2.0.0']);
  expect(server.requests.filter(({ url }) => url.includes('info/refs'))).toHaveLength(1);
  expect((await failureOf(at(head, 'db', {}))).code).toBe('source-denied');
  await at('v1', 'db');
  await at('main', 'db');
  await server.stop();
  expect(await versionOf(at('v1', 'db'))).toBe('2.0.0');
  expect((await failureOf(at('main', 'db'))).code).toBe('source-unreachable');
});

test('a redirect is followed only without credentials, and never for a tenant', async () => {
  const { root, commit } = await createRepository();
  await commit('1.0.0');
  const other = await startServer({ otherwise: gitBackend(root) });
  const front = await startServer({ otherwise: redirectTo(`${other.url}/charts/info/refs?service=git-upload-pack`) });
  const source = { git: `${front.url}/charts`, path: 'apps/web' };
  expect((await failureOf(testStore().load(source, { credentials }))).hint).toContain('It redirects');
  expect((await failureOf(testStore(testFolder(), { tenants: {} }).load(source))).hint).toContain('It redirects');
  expect(other.requests).toEqual([]);
  expect(await versionOf(testStore().load(source))).toBe('1.0.0');
});

test.each([
  '--upload-pack=x',
  'ext::sh -c x',
  'fd::0',
  'helper://host/x',
  'ssh://-oX=y/x',
  'ssh://-oX@host/x',
  '-x:y',
  'host:-x',
  'charts',
])('%s is not a git address', (text) =>
  expect(() => parseGitRemote(text, {}, false)).toThrow(/not a URL|start with a dash/),
);

test.each([
  ['git@example.com:team/charts.git', 'git@example.com:team/charts.git'],
  ['ssh://git@example.com:22/charts', 'ssh://git@example.com:22/charts'],
  ['https://ann:pw@example.com/charts', 'https://example.com/charts'],
])('git is given %s as %s', (text, address) => {
  expect(parseGitRemote(text, {}, false).address).toBe(address);
});

test.each(['--all', '+main', 'a:b', 'a b', 'v*', 'main~1', ''])('%j is not a ref', async (ref) => {
  expect((await failureOf(testStore().load({ git: testFolder(), ref }))).message).toContain(
    'not the name of a git branch',
  );
});

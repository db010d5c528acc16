import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { readKey } from 'openpgp';
import { describe, expect, test } from 'vitest';
import {
  basic,
  chartArchive,
  chartYaml,
  failureOf,
  helmIn,
  signingKey,
  startRepository,
  startServer,
  testFolder,
  testKeyPair,
  testStore,
  versionOf,
} from '../../test/support/chart-servers.ts';
import { writeFiles } from '../../test/support/helm-oracle.ts';
import { sourceFromArgument } from './argument.ts';
import { openCache } from './cache.ts';
import { sha256 } from './digest.ts';
import { summarizeIndex } from './index-summary.ts';

const web = (server, version) => ({ repository: server.url, name: 'web', version });
const traffic = (server) => server.requests.splice(0).map(({ url, response }) => `${url} ${response.statusCode}`);
const credentials = { username: 'ann', password: 's3cret/@' };
const authorization = basic('ann', 's3cret/@');

async function withWeb(options) {
  const server = await startRepository(options);
  await server.publish('web', '1.0.0');
  return server;
}

describe('choosing a version', () => {
  test('by exact text, then by range', async () => {
    const server = await startRepository();
    for (const version of ['1.10.0', '1.2.0', '2.0.0-rc.1', 'v1.9.0', '1.2.0+b']) await server.publish('web', version);
    const picks = {
      '': '1.10.0',
      '~1.2': '1.2.0',
      '1.2.0+b': '1.2.0+b',
      '1.9.0': 'v1.9.0',
      '>0.0.0-0': '2.0.0-rc.1',
      1: '1.10.0',
    };
    const store = testStore();
    for (const [range, version] of Object.entries(picks))
      expect(await versionOf(store.load(web(server, range)))).toBe(version);
    expect(await failureOf(store.load(web(server, '^3')))).toMatchObject({
      code: 'version-not-found',
      hint: expect.stringContaining('2.0.0-rc.1, 1.10.0'),
    });
    expect((await failureOf(store.load(web(server, 'newest')))).message).toContain('not a version or a range');
    expect((await failureOf(store.load({ ...web(server), name: 'constructor' }))).code).toBe('chart-not-found');
    expect((await failureOf(store.load({ ...web(server), name: 'wbe' }))).hint).toBe('Did you mean web?');
  });

  test('a later load sees a new version, and a version published again', async () => {
    const server = await withWeb();
    const store = testStore();
    const first = await store.load(web(server, '^1'));
    expect(await store.load(web(server, '^1'))).toBe(first);
    await store.load(web(server, '1.0.0'));
    await server.publish('web', '1.1.0');
    await server.publish('web', '1.0.0', { files: { 'values.yaml': 'again: true' } });
    expect(await versionOf(store.load(web(server, '^1')))).toBe('1.1.0');
    expect((await store.load(web(server, '1.0.0'))).values).toEqual({ again: true });
  });

  test('relative URLs start from the repository folder and keep its query', async () => {
    const server = await startRepository();
    await server.publish('web', '1.0.0', { entry: { urls: ['../../web-1.0.0.tgz'] } });
    server.paths.set('/a/b/index.yaml', server.paths.get('/index.yaml'));
    await testStore().load({ repository: `${server.url}/a/b?sig=1`, name: 'web' });
    expect(traffic(server)).toEqual(['/a/b/index.yaml?sig=1 200', '/web-1.0.0.tgz?sig=1 200']);
  });

  test('a gzip-encoded index is decoded, and an archive that is labelled so is not', async () => {
    const server = await withWeb();
    const encoded = (body) => (_, response) => response.setHeader('content-encoding', 'gzip').end(body);
    server.paths.set('/index.yaml', encoded(gzipSync(server.paths.get('/index.yaml'))));
    server.paths.set('/web-1.0.0.tgz', encoded(server.paths.get('/web-1.0.0.tgz')));
    expect(await versionOf(testStore().load(web(server)))).toBe('1.0.0');
  });

  test.each(['', '<html>sign in</html>', 'a: [\n'])('%j is not an index', async (text) => {
    const server = await startServer();
    server.paths.set('/index.yaml', text);
    expect((await failureOf(testStore().load(web(server)))).code).toBe('invalid-index');
  });
});

describe('the cache', () => {
  test('a hundred loads of two charts make three requests, and the next process one conditional request', async () => {
    const server = await withWeb();
    await server.publish('db', '1.0.0');
    const home = testFolder();
    const loadAll = (store) =>
      Promise.all(Array.from({ length: 100 }, (_, i) => store.load({ ...web(server), name: i % 2 ? 'web' : 'db' })));
    expect(new Set(await loadAll(testStore(home, { freshForMs: 600_000 }))).size).toBe(2);
    expect(traffic(server).sort()).toEqual(['/db-1.0.0.tgz 200', '/index.yaml 200', '/web-1.0.0.tgz 200']);
    await loadAll(testStore(home, { freshForMs: 600_000 }));
    expect(traffic(server)).toEqual(['/index.yaml 304']);
  });

  test('an index with a known digest is not parsed again, whatever its address', async () => {
    const server = await withWeb();
    const home = testFolder();
    // It cannot be parsed, so only the summary that is stored for its digest can answer.
    const index = 'a: [';
    const summary = await summarizeIndex(
      Buffer.from(server.paths.get('/index.yaml')),
      '',
      new AbortController().signal,
    );
    await openCache(join(home, '.cache/davit/sources')).write(['index summary', sha256(index)], summary);
    server.paths.set('/index.yaml', index);
    expect(await versionOf(testStore(home).load(web(server)))).toBe('1.0.0');
  });

  test('serves a pinned version and an archive URL offline, and never a range', async () => {
    const server = await withWeb();
    const home = testFolder();
    const sources = [web(server, '1.0.0'), { url: `${server.url}/web-1.0.0.tgz` }];
    for (const source of [...sources, web(server, '^1')]) await testStore(home).load(source);
    await server.stop();
    for (const source of sources) expect(await versionOf(testStore(home).load(source))).toBe('1.0.0');
    expect((await failureOf(testStore(home).load(web(server, '^1')))).code).toBe('source-unreachable');
  });

  test('does not overrule a refusal', async () => {
    const server = await withWeb();
    const store = testStore();
    await store.load(web(server, '1.0.0'));
    server.paths.set('/index.yaml', (_, response) => response.writeHead(403).end());
    expect((await failureOf(store.load(web(server, '1.0.0')))).code).toBe('source-denied');
  });

  test('is private, and damaged contents are fetched again', async () => {
    const server = await withWeb();
    const home = testFolder();
    const folder = join(home, '.cache/davit/sources');
    await testStore(home).load(web(server));
    expect(statSync(folder).mode & 0o077).toBe(0);
    const other = await chartArchive('web', '6.6.6');
    for (const name of readdirSync(folder)) {
      expect(statSync(join(folder, name)).mode & 0o077).toBe(0);
      if (name.startsWith('sha256-')) writeFileSync(join(folder, name), other);
    }
    expect(await versionOf(testStore(home).load(web(server)))).toBe('1.0.0');
  });

  test('takes many writers at once, and is not needed', async () => {
    const server = await withWeb();
    const home = testFolder();
    writeFileSync(join(home, 'file'), '');
    const stores = [...Array.from({ length: 8 }, () => testStore(home)), testStore(join(home, 'file'))];
    expect(await Promise.all(stores.map((store) => versionOf(store.load(web(server)))))).toEqual(
      Array(9).fill('1.0.0'),
    );
    expect(readdirSync(join(home, '.cache/davit/sources')).filter((name) => name.startsWith('partial'))).toEqual([]);
  });

  test('a private chart is served neither without its credentials nor to another index that names its digest', async () => {
    const secret = await startRepository({ authorization });
    const archive = await secret.publish('web', '1.0.0');
    const other = await startRepository();
    await other.publish('web', '1.0.0', { entry: { digest: sha256(archive), urls: [`${secret.url}/web-1.0.0.tgz`] } });
    const store = testStore(testFolder(), { tenants: {}, freshForMs: 600_000 });
    await store.load(web(secret, '1.0.0'), { credentials });
    expect((await failureOf(store.load(web(secret, '1.0.0')))).code).toBe('source-denied');
    expect((await failureOf(store.load(web(other, '1.0.0')))).code).toBe('source-denied');
    await secret.stop();
    const guess = { credentials: { ...credentials, password: 'guess' } };
    expect((await failureOf(store.load(web(secret, '1.0.0'), guess))).code).toBe('source-unreachable');
  });

  test('an archive that does not match the index is refused', async () => {
    const server = await withWeb();
    server.paths.set('/web-1.0.0.tgz', await chartArchive('web', '1.0.0', { 'values.yaml': 'other: 1' }));
    expect((await failureOf(testStore().load(web(server)))).code).toBe('digest-mismatch');
  });
});

describe("the user's Helm settings", () => {
  test('repo/name means what it means to Helm, until Helm would ask for an update', async () => {
    const server = await withWeb({ authorization, tls: 'mutual' });
    const home = testFolder();
    const { cert, key } = await testKeyPair();
    await writeFiles(home, { cert, key });
    const tls = ['--ca-file', join(home, 'cert'), '--cert-file', join(home, 'cert'), '--key-file', join(home, 'key')];
    await helmIn(
      home,
      'repo',
      'add',
      'shop',
      server.url,
      '--username',
      'ann',
      '--password',
      credentials.password,
      ...tls,
    );
    await server.publish('web', '2.0.0');
    const store = testStore(home);

    expect(await helmIn(home, 'show', 'chart', 'shop/web')).toContain('version: 1.0.0');
    expect(await versionOf(store.load(sourceFromArgument('shop/web')))).toBe('1.0.0');
    expect(await versionOf(store.load(sourceFromArgument('shop/web', { version: '2.0.0' })))).toBe('2.0.0');
    expect(await versionOf(store.load({ repository: `${server.url}/`, name: 'web' }))).toBe('2.0.0');
    expect(await versionOf(store.load({ url: `${server.url}/web-1.0.0.tgz` }))).toBe('1.0.0');
    expect((await failureOf(store.load(sourceFromArgument('shed/web')))).message).toBe('repo shed not found');

    const forTenants = testStore(home, { tenants: {} });
    expect((await failureOf(forTenants.load(sourceFromArgument('shop/web')))).code).toBe('repository-not-found');
    const trusting = { credentials: { ca: cert, cert, key } };
    expect((await failureOf(forTenants.load(web(server), trusting))).code).toBe('source-denied');
  });
});

test('provenance: only the archive that Helm signed, under its name, with that key', async () => {
  const home = testFolder();
  const [{ keyring, signFlags }, stranger] = await Promise.all([signingKey(home), signingKey(testFolder())]);
  await writeFiles(home, { 'web/Chart.yaml': chartYaml('web', '1.0.0', 'keywords: [a]\ndescription: "dash - é "\n') });
  await helmIn(home, 'package', 'web', '-d', 'site', ...signFlags);
  await helmIn(home, 'repo', 'index', 'site');
  const server = await startServer();
  for (const name of readdirSync(join(home, 'site')))
    server.paths.set(`/${name}`, readFileSync(join(home, 'site', name)));
  const store = testStore();
  const url = `${server.url}/web-1.0.0.tgz`;
  const reason = async (source, keys = keyring) => (await failureOf(store.load(source, { keyring: keys }))).message;

  for (const source of [web(server), { url }, { path: join(home, 'site/web-1.0.0.tgz') }]) {
    expect(await versionOf(store.load(source, { keyring }))).toBe('1.0.0');
    expect(await reason(source, stranger.keyring)).toContain('cannot verify');
  }
  const armored = await Promise.all(
    [stranger.keyring, keyring].map(async (binaryKey) => (await readKey({ binaryKey })).armor()),
  );
  expect(await versionOf(store.load({ url }, { keyring: Buffer.from(armored.join('\n')) }))).toBe('1.0.0');
  expect(await reason({ url }, Buffer.from('no keys'))).toContain('no OpenPGP keys');
  expect(await reason({ path: join(home, 'web') })).toContain('only archives are signed');

  const signed = server.paths.get('/web-1.0.0.tgz');
  const provenance = server.paths.get('/web-1.0.0.tgz.prov').toString();
  server.paths.set('/web-2.0.0.tgz', signed);
  expect(await reason({ url: `${server.url}/web-2.0.0.tgz` })).toContain('no provenance file');
  server.paths.set('/web-2.0.0.tgz.prov', provenance);
  expect(await reason({ url: `${server.url}/web-2.0.0.tgz` })).toContain('is not for web-2.0.0.tgz');

  const changed = await chartArchive('web', '1.0.0');
  server.paths.set('/web-1.0.0.tgz', changed);
  expect(await reason({ url })).toContain('not the one that was signed');
  server.paths.set('/web-1.0.0.tgz.prov', provenance.replace(sha256(signed), sha256(changed)));
  expect(await reason({ url })).toContain('Signed digest did not match');
});

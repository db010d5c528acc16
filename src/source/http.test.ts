import { join } from 'node:path';
import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import {
  basic,
  chartArchive,
  failureOf,
  redirectTo,
  startRepository,
  startServer,
  testFolder,
  testKeyPair,
  testStore,
} from '../../test/support/chart-servers.ts';
import { writeFiles } from '../../test/support/helm-oracle.ts';
import { accessTo } from './access.ts';
import { createConnections } from './connections.ts';
import { createHttpClient } from './http.ts';

const credentials = { username: 'ann', password: 's3cret/@' };
const authorization = basic('ann', 's3cret/@');
const logins = (server) => server.requests.splice(0).map(({ headers }) => headers.authorization);

async function serveArchive(options) {
  const server = await startServer(options);
  server.paths.set('/web.tgz', await chartArchive('web', '1.0.0'));
  return { server, source: { url: `${server.url}/web.tgz` } };
}

describe('credentials', () => {
  test('come from the options, or from the URL', async () => {
    const { server, source } = await serveArchive();
    await testStore().load(source, { credentials });
    await testStore().load({ url: source.url.replace('//', '//ann:s3cret%2F%40@') });
    await testStore().load(source, { credentials: { token: 'abc\n' } });
    expect(logins(server)).toEqual([authorization, authorization, 'Bearer abc']);
  });

  test('follow a redirect within the service, and no further even when they may be passed on', async () => {
    const { server: other, source } = await serveArchive();
    const home = await startServer({ authorization });
    home.paths.set('/a.tgz', redirectTo('b.tgz')).set('/b.tgz', redirectTo(source.url));
    await testStore().load({ url: `${home.url}/a.tgz` }, { credentials, passCredentials: true });
    expect(logins(home)).toEqual([authorization, authorization]);
    expect(logins(other)).toEqual([undefined]);
  });

  test('follow an index entry to another host only when asked', async () => {
    const { server: other, source } = await serveArchive();
    const home = await startRepository({ authorization });
    await home.publish('web', '1.0.0', { entry: { urls: [source.url.replace('http:', '')], digest: undefined } });
    for (const passCredentials of [false, true])
      await testStore().load({ repository: `${home.url}?sig=1`, name: 'web' }, { credentials, passCredentials });
    expect(other.requests.map(({ url }) => url)).toEqual(['/web.tgz', '/web.tgz']);
    expect(logins(other)).toEqual([undefined, authorization]);
  });

  test('never show in an error', async () => {
    const { server } = await serveArchive({ authorization });
    const login = `ann:hunter2@${server.host}`;
    const sources = [
      { url: `http://${login}/web.tgz?sig=hunter2` },
      { repository: `http://${login}`, name: 'web' },
      { repository: `oci://${login}`, name: 'web' },
      { repository: `ftp://${login}`, name: 'web' },
      { repository: login, name: 'web' },
      { url: `http://ann:hunter2/x@${server.host}/web.tgz` },
      { url: `oci://${login}` },
      { git: `http://${login}/charts.git` },
    ];
    for (const source of sources) {
      const error = inspect(await failureOf(testStore().load(source, { plainHttp: true })), { depth: 9 });
      expect(error).not.toContain('hunter2');
      expect(error).not.toContain(basic('ann', 'hunter2'));
    }
  });

  test('a token cannot add a header', async () => {
    const { server, source } = await serveArchive();
    const options = { credentials: { token: 'a\r\nx-more: 1' } };
    for (const one of [source, { git: server.url }])
      expect((await failureOf(testStore().load(one, options))).message).toContain('no header can carry');
    expect(server.requests).toEqual([]);
  });
});

describe('TLS', () => {
  test("a private authority must be given, be among the system's, or be waived", async () => {
    const { source } = await serveArchive({ tls: 'server' });
    const { cert } = await testKeyPair();
    const home = testFolder();
    await writeFiles(home, { 'ca.pem': cert });
    const store = testStore(home);
    await store.load(source, { credentials: { ca: cert } });
    await store.load(source, { insecureSkipTlsVerify: true });
    await testStore(home, { env: { SSL_CERT_FILE: join(home, 'ca.pem') } }).load(source);
    expect((await failureOf(store.load(source))).code).toBe('source-tls');
  });

  test('a client certificate is shown to the source alone', async () => {
    const { source } = await serveArchive({ tls: 'mutual' });
    const pair = await testKeyPair();
    const options = { credentials: { ...pair, ca: pair.cert } };
    const store = testStore();
    expect((await store.load(source, options)).metadata.name).toBe('web');
    const front = await startServer({ tls: 'mutual' });
    front.paths.set('/web.tgz', redirectTo(source.url));
    expect((await failureOf(store.load({ url: `${front.url}/web.tgz` }, options))).message).toContain(source.url);
  });

  test('a damaged key and a server without TLS are named', async () => {
    const { source } = await serveArchive();
    const secure = { url: source.url.replace('http:', 'https:') };
    expect((await failureOf(testStore().load(secure))).hint).toContain('--plain-http');
    expect((await failureOf(testStore().load(secure, { credentials: { cert: 'x', key: 'y' } }))).code).toBe(
      'source-tls',
    );
  });
});

describe('unreliable servers', () => {
  test('throttling and a broken reply are retried', async () => {
    const { server, source } = await serveArchive();
    const archive = server.paths.get('/web.tgz');
    const replies = [
      (response) => response.writeHead(429, { 'retry-after': '0' }).end(),
      (response) =>
        response
          .writeHead(200, { 'content-length': archive.length })
          .write(archive.subarray(9), () => response.destroy()),
      (response) => response.end(archive),
    ];
    server.paths.set('/web.tgz', (_, response) => replies.shift()(response));
    expect((await testStore().load(source)).metadata.name).toBe('web');
  });

  test.each([
    [
      'a long Retry-After',
      (_, response) => response.writeHead(503, { 'retry-after': '3600' }).end(),
      'answered 503',
      1,
    ],
    ['a missing file', (_, response) => response.writeHead(404).end(), 'not found', 1],
    ['a redirect loop', redirectTo('/web.tgz'), 'redirects more than 10 times', 11],
    ['a redirect to a file', redirectTo('file:///web.tgz'), 'not a URL that can be used', 1],
    ['a page in place of an archive', '<html>', '/web.tgz: ', 1],
  ])('%s ends the load', async (_, reply, message, requests) => {
    const { server, source } = await serveArchive();
    server.paths.set('/web.tgz', reply);
    expect((await failureOf(testStore().load(source))).message).toContain(message);
    expect(server.requests).toHaveLength(requests);
  });

  test.each([
    ['declared', (response) => response.writeHead(200, { 'content-length': 2000 }).write('x')],
    ['streamed', (response) => response.write('x'.repeat(2000))],
    ['inflated', (response) => response.setHeader('content-encoding', 'gzip').end(gzipSync('x'.repeat(2000)))],
  ])('a size over the limit is refused when %s', async (_, reply) => {
    const url = new URL((await startServer({ otherwise: (_, response) => reply(response) })).url);
    const request = { url, access: accessTo(url, {}), maxBytes: 1000, headers: { 'accept-encoding': 'gzip' } };
    const http = createHttpClient(createConnections({}, false));
    expect((await failureOf(http({ ...request, signal: new AbortController().signal }))).code).toBe(
      'download-too-large',
    );
  });

  test('an abort ends the wait and the request', async () => {
    const controller = new AbortController();
    const server = await startServer({ otherwise: () => controller.abort(new Error('enough')) });
    await expect(testStore().load({ repository: server.url, name: 'web' }, controller)).rejects.toThrow('enough');
    await expect.poll(() => server.requests[0].response.closed, { timeout: 20_000 }).toBe(true);
  });
});

test('requests go through HTTP_PROXY', async () => {
  const proxy = await startServer();
  const url = 'http://charts.invalid/web.tgz';
  proxy.paths.set(url, await chartArchive('web', '1.0.0'));
  const chart = await testStore(testFolder(), { env: { HTTP_PROXY: proxy.url } }).load({ url });
  expect(chart.metadata.name).toBe('web');
});

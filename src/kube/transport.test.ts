import { createServer } from 'node:http';
import { connect as connectSocket, createServer as createTcpServer } from 'node:net';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import {
  certificateFor,
  fail,
  listen,
  protocols,
  secret,
  secretRef,
  startStubApi,
  temporaryFolder,
} from '../../test/support/stub-api.ts';
import { describeError } from '../base/error.ts';
import { retryAfterMs } from '../base/retry-after.ts';

describe('retries', () => {
  const quota = { reason: 'Conflict', details: { kind: 'resourcequotas', name: 'q' } };
  test.each([
    [429, {}, true],
    [500, { message: 'etcdserver: leader changed' }, true],
    [500, { message: 'rpc error: code = Unavailable desc = etcdserver: request timed out' }, true],
    [500, { reason: 'InternalError', message: 'failed calling webhook "a": connection refused' }, true],
    [500, {}, true],
    [502, {}, true],
    [503, {}, true],
    [504, { reason: 'Timeout' }, true],
    [409, quota, true],
    [403, { message: 'secrets "db" is forbidden: status unknown for quota: q, resources: secrets' }, true],
    [409, { reason: 'Conflict', details: { kind: 'secrets' } }, true],
    [409, { reason: 'Conflict', details: { causes: [{ reason: 'FieldManagerConflict' }] } }, false],
    [409, { reason: 'AlreadyExists' }, false],
    [
      500,
      { message: 'failed to create typed patch object (shop/db; /v1, Kind=Secret): .x: field not declared' },
      false,
    ],
    [500, { message: 'etcdserver: request is too large' }, false],
    [500, { message: 'admission webhook "a" denied the request: no' }, false],
    [403, { message: 'exceeded quota: q' }, false],
    [400, {}, false],
    [422, {}, false],
    [501, {}, false],
  ])('%i %j is retried: %s', async (code, fields, isRetried) => {
    const api = await startStubApi(({ index }, response) => (index === 0 ? fail(response, code, fields) : secret));
    const outcome = await (await api.connect()).apply(secret).catch((error) => error.status);
    expect(outcome).toEqual(isRetried ? { object: secret, created: false } : code);
    expect(api.requests).toHaveLength(isRetried ? 2 : 1);
  });

  test.each([
    ['3', 3000],
    ['Thu, 01 Jan 1970 00:00:12 GMT', 2000],
    ['Thu, 01 Jan 1970 00:00:01 GMT', 0],
    ['soon', undefined],
  ])('Retry-After: %s asks for %s ms', (header, wait) => {
    expect(retryAfterMs(header, 10_000)).toBe(wait);
  });

  test('nothing is sent before Retry-After, and the wait can be aborted', async () => {
    const api = await startStubApi((_, response) => fail(response, 429, {}, { 'retry-after': '100' }));
    const abort = new AbortController();
    const reading = (await api.connect()).get(secretRef, { signal: abort.signal });
    await vi.waitFor(() => expect(api.requests).toHaveLength(1), 30_000);
    setTimeout(() => abort.abort(new Error('enough')), 300);
    await expect(reading).rejects.toThrow('enough');
    expect(api.requests).toHaveLength(1);
  });

  test('they end with the last answer', async () => {
    const api = await startStubApi((_, response) => void response.writeHead(503).end('no healthy upstream\n'));
    const kube = await api.connect({ timing: { patienceMs: 200 } });
    await expect(kube.get(secretRef)).rejects.toThrow('cannot read Secret shop/db: HTTP 503: no healthy upstream');
    expect(api.requests.length).toBeGreaterThan(1);
  });
});

describe.each(protocols)('over %s', (protocol) => {
  const startApi = (answer) => startStubApi(answer, protocol);
  // With this much patience, a test that retried would time out.
  const timing = { patienceMs: 3_600_000 };

  test('a dropped, a cut-off and a silent reply are each tried again', async () => {
    const api = await startApi(({ index }, response) => {
      if (index === 0) response.destroy();
      if (index === 1) response.write('{"metadata":', () => setImmediate(() => api.sockets.at(-1).destroy()));
      return index > 2 ? secret : undefined;
    });
    expect(await (await api.connect({ timing: { silenceMs: 300 } })).get(secretRef)).toEqual(secret);
  });

  test('a restart of the server is waited out', async () => {
    const api = await startApi(() => secret);
    const kube = await api.connect();
    await kube.get(secretRef);
    api.server.close();
    for (const socket of api.sockets) socket.destroy();
    setTimeout(() => api.server.listen(api.port, '127.0.0.1'), 200);
    expect(await kube.get(secretRef)).toEqual(secret);
  });

  test.each([
    ['a generated name', (kube) => kube.create({ ...secret, metadata: { generateName: 'db-' } })],
    ['an addition to a list', (kube) => kube.patch(secretRef, 'json', [{ op: 'add', path: '/a/-', value: 1 }])],
  ])('%s is sent again only if it surely did not land', async (_, write) => {
    const api = await startApi(({ index }, response) => (index === 0 ? fail(response, 429) : void response.destroy()));
    await expect(write(await api.connect())).rejects.toMatchObject({ code: 'unreachable' });
    expect(api.requests).toHaveLength(2);
  });

  test('a cluster that never answered fails at once, for a watch too', async () => {
    const api = await startApi(() => secret);
    const kube = await api.connect({ timing });
    api.server.close();
    const error = await kube.get(secretRef).catch(describeError);
    expect(error).toContain(`cannot reach the cluster at ${api.url}: connect ECONNREFUSED`);
    const watching = kube.watch(secretRef, { signal: new AbortController().signal, onList() {}, onEvent() {} });
    await expect(watching).rejects.toMatchObject({ code: 'unreachable' });
  });

  test.each([
    [{ 'certificate-authority-data': btoa(certificateFor('alice')) }, 'did not sign'],
    [{ 'certificate-authority-data': undefined }, 'did not sign'],
    [{ 'tls-server-name': 'other.test' }, 'Use a name that the certificate holds'],
    [{ 'tls-server-name': '127.0.0.2' }, 'Use a name that the certificate holds'],
  ])('a certificate that does not check out gets no request: case %#', async (cluster, hint) => {
    const api = await startApi(() => secret);
    expect(await (await api.connect({ cluster, timing })).get(secretRef).catch(describeError)).toContain(hint);
    expect(api.requests).toEqual([]);
  });

  test('a port that speaks no TLS is explained', async () => {
    const { port } = await listen(createServer());
    const kube = await (await startApi(() => secret)).connect({ server: `https://127.0.0.1:${port}` });
    expect(await kube.get(secretRef).catch(describeError)).toMatch(
      /: wrong version number\nThat port does not speak TLS/,
    );
  });

  test('tls-server-name, a path prefix and insecure-skip-tls-verify are honoured', async () => {
    const api = await startApi((_, response) => ({ metadata: { name: response.socket.servername } }));
    const named = await api.connect({ cluster: { server: `${api.url}/k8s/c-1/`, 'tls-server-name': 'api.test' } });
    expect((await named.get(secretRef)).metadata.name).toBe('api.test');
    expect(api.requests[0].path).toBe('/k8s/c-1/api/v1/namespaces/shop/secrets/db');
    const careless = await api.connect({ insecureSkipTlsVerify: true, tlsServerName: 'other.test' });
    expect((await careless.get(secretRef)).metadata.name).toBe('other.test');
  });

  test('a redirect to another server is not followed', async () => {
    const elsewhere = await startApi(() => secret);
    const api = await startApi((_, response) => void response.writeHead(307, { location: elsewhere.url }).end());
    const error = await (await api.connect({ user: { token: 't' } })).get(secretRef).catch(describeError);
    expect(error).toContain('HTTP 307\nOnly a 307 or 308 within the server is followed');
    expect(elsewhere.sockets).toEqual([]);
  });

  test('a 307 or 308 within the server is followed with the same request, ten times at most', async () => {
    const api = await startApi(({ path }, response) => {
      const [status, location] =
        { db: [307, 'moved?a=1'], moved: [308, '/new'], loop: [307, 'loop'], login: [302, '/new'] }[
          path.split('/').at(-1)
        ] ?? [];
      return status ? void response.writeHead(status, { location }).end('see there') : secret;
    });
    const kube = await api.connect({ user: { token: 't' } });
    await kube.apply(secret);
    const { method, body } = api.requests[0];
    expect(api.requests[2]).toMatchObject({ path: '/new', method, body, headers: { authorization: 'Bearer t' } });
    await expect(kube.get({ ...secretRef, name: 'login' })).rejects.toMatchObject({ status: 302 });
    await expect(kube.get({ ...secretRef, name: 'loop' })).rejects.toMatchObject({ status: 307 });
    expect(api.requests).toHaveLength(3 + 1 + 11);
  });

  test("without an authority of its own, a cluster is vouched for by the system's", async () => {
    const api = await startApi(() => secret);
    const env = { SSL_CERT_FILE: `${temporaryFolder({ bundle: certificateFor('api.test') })}/bundle` };
    const connectWith = (authority) => api.connect({ env, cluster: { 'certificate-authority-data': authority } });
    expect(await (await connectWith(undefined)).get(secretRef)).toEqual(secret);
    await expect((await connectWith(btoa(certificateFor('other')))).get(secretRef)).rejects.toThrow('self-signed');
  });

  test('replies are compressed through a proxy, and not on loopback', async () => {
    const api = await startApi(({ headers }, response) => {
      if (headers['accept-encoding'] !== 'gzip') return secret;
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(secret)));
    });
    const proxy = createServer().on('connect', (_, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connectSocket(api.port, '127.0.0.1').on('error', () => {})).pipe(socket);
    });
    const cluster = { 'proxy-url': `http://127.0.0.1:${(await listen(proxy)).port}` };
    for (const settings of [{ cluster }, { cluster: { ...cluster, 'disable-compression': true } }, {}])
      expect(await (await api.connect(settings)).get(secretRef)).toEqual(secret);
    expect(api.requests.map(({ headers }) => headers['accept-encoding'])).toEqual(['gzip', undefined, undefined]);
  });

  test('a burst shares a bounded number of connections, and watches take none of its places', async () => {
    const api = await startApi(({ query }, response) => (query.has('watch') ? void response.write('\n') : secret));
    const kube = await api.connect();
    const options = { signal: new AbortController().signal, from: '1', onList() {}, onEvent() {} };
    const watches = Array.from({ length: 120 }, () => kube.watch(secretRef, options));
    await vi.waitFor(() => expect(api.requests).toHaveLength(120), 30_000);
    await Promise.all(Array.from({ length: 200 }, () => kube.get(secretRef, options)));
    expect(api.sockets.length).toBeLessThanOrEqual(protocol === 'HTTP/2' ? 2 : 1 + 120 + 64);
    kube.close();
    await Promise.all(watches);
    await expect(kube.get(secretRef)).rejects.toMatchObject({ code: 'closed' });
  });

  test('many large bodies go side by side, there and back', async () => {
    const api = await startApi(({ body }, response) => void response.end(body));
    const kube = await api.connect({ timing: { patienceMs: 0 } });
    const large = { ...secret, data: { a: 'x'.repeat(1_000_000) } };
    const replies = await Promise.all(Array.from({ length: 16 }, () => kube.apply(large)));
    expect(replies.map(({ object }) => object.data.a.length)).toEqual(Array(16).fill(1_000_000));
  });

  test('a request and a watch end on abort, though the server is silent', async () => {
    const api = await startApi(() => undefined);
    const kube = await api.connect();
    const abort = new AbortController();
    const options = { signal: abort.signal, from: '1', onList() {}, onEvent() {} };
    const outcomes = Promise.all([kube.get(secretRef, options).catch(describeError), kube.watch(secretRef, options)]);
    await vi.waitFor(() => expect(api.requests).toHaveLength(2), 30_000);
    abort.abort();
    expect(await outcomes).toEqual([abort.signal.reason.message, undefined]);
  });
});

describe('an HTTP/2 connection', () => {
  test('is left after a GOAWAY, with its running requests finished and none failed', async () => {
    const api = await startStubApi(({ index }, response) => {
      if (index % 40 === 0) response.stream.session.close();
      return secret;
    });
    const kube = await api.connect();
    const replies = await Promise.all(Array.from({ length: 150 }, () => kube.get(secretRef)));
    expect(replies).toEqual(Array(150).fill(secret));
    expect(api.sockets.length).toBeGreaterThan(1);
  });

  test('is replaced when it dies in silence, long before the watch on it would time out', async () => {
    const api = await startStubApi((_, response) => void response.write('\n'));
    const pairs = [];
    const relay = createTcpServer((socket) => {
      const onward = connectSocket(api.port, '127.0.0.1').on('error', () => {});
      pairs.push([socket, socket.pipe(onward)]);
      onward.pipe(socket);
    });
    const server = `https://127.0.0.1:${(await listen(relay)).port}`;
    const kube = await api.connect({ server, timing: { silenceMs: 700, watchSeconds: 3600 } });
    const watching = kube.watch(secretRef, {
      signal: new AbortController().signal,
      from: '1',
      onList() {},
      onEvent() {},
    });
    await vi.waitFor(() => expect(api.requests.length).toBeGreaterThan(0), 30_000);
    const before = api.requests.length;
    for (const ends of pairs) for (const end of ends) end.unpipe();
    await vi.waitFor(() => expect(api.requests.length).toBeGreaterThan(before), 30_000);
    kube.close();
    await watching;
  });
});

import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { certificateFor, key, listen, startStubApi } from '../../test/support/stub-api.ts';
import { createRoute } from './proxy.ts';
import { proxyFor } from './proxy-choice.ts';

describe('choosing a proxy', () => {
  test.each([
    ['https://api.example.com', '', true],
    ['https://api.example.com', '*', false],
    ['https://api.example.com', 'other.org, EXAMPLE.com', false],
    ['https://example.com', 'example.com', false],
    ['https://notexample.com', 'example.com', true],
    ['https://example.com', '.example.com', true],
    ['https://api.example.com', '*.example.com', false],
    ['https://example.com', 'example.com:443', false],
    ['https://example.com:6443', 'example.com:443', true],
    ['https://10.1.2.3', '10.0.0.0/8', false],
    ['https://11.1.2.3', '10.0.0.0/8', true],
    ['https://10.1.2.3', '10.0.0.0/99', true],
    ['https://10.1.2.3', '2.3', true],
    ['https://10.1.2.3:6443', '10.1.2.3:6443', false],
    ['https://[fd00::1]', 'fd00::/8', false],
    ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
    ['https://[fd00::1]', 'fd00::2', true],
    ['https://localhost', '', false],
    ['https://127.0.0.2', '', false],
    ['https://[::1]', '', false],
    ['http://example.com', '', false],
  ])('%s with NO_PROXY=%s is proxied: %s', (target, exempt, isProxied) => {
    const proxy = proxyFor(new URL(target), { https_proxy: 'proxy.test:3128', NO_PROXY: exempt });
    expect(proxy?.href).toBe(isProxied ? 'http://proxy.test:3128/' : undefined);
  });

  test('names a bad variable without its password', () => {
    const choose = () => proxyFor(new URL('https://example.com'), { HTTPS_PROXY: 'ftp://me:hunter2@proxy.test' });
    expect(choose).toThrow(/^HTTPS_PROXY is not a proxy address$/);
  });
});

const ca = certificateFor('api.test');
const startServer = (answer) => startStubApi(answer, 'HTTP/1.1');

function routeTo(origin, options) {
  const route = createRoute(new URL(origin), options);
  onTestFinished(() => route.close());
  return async (extra = {}) =>
    text(await route.send({ method: 'GET', path: '/a?b', headers: {}, silenceMs: 30_000, ...extra }));
}

/** Whatever it is asked for, it leads to the one loopback port. */
async function startTunnellingProxy(server, port, status = '200 OK') {
  const asked = [];
  server.on('connect', (request, socket) => {
    asked.push([request.url, request.headers['proxy-authorization']]);
    socket.write(`HTTP/1.1 ${status}\r\n\r\n`);
    socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  return { asked, ...(await listen(server)) };
}

describe('a route', () => {
  test.each(['http', 'https'])('tunnels through an %s proxy, which alone sees its login', async (scheme) => {
    const api = await startServer(() => 'hello');
    const server = scheme === 'http' ? createHttpServer() : createHttpsServer({ key, cert: ca });
    const { port, asked } = await startTunnellingProxy(server, api.port);
    const get = routeTo('https://api.test', { proxy: new URL(`${scheme}://me:p%40ss@127.0.0.1:${port}`), tls: { ca } });
    expect([await get(), await get()]).toEqual(['"hello"', '"hello"']);
    expect(asked).toEqual([['api.test:443', `Basic ${btoa('me:p@ss')}`]]);
    expect(api.requests[0].headers).toEqual({ host: 'api.test', connection: 'keep-alive' });
  });

  test('checks the certificate at the far end of a tunnel', async () => {
    const api = await startServer(() => 'hello');
    const { port } = await startTunnellingProxy(createHttpServer(), api.port);
    const get = routeTo('https://other.test', { proxy: new URL(`http://127.0.0.1:${port}`), tls: { ca } });
    await expect(get()).rejects.toMatchObject({ code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
  });

  test("reports a proxy's refusal without the password", async () => {
    const api = await startServer(() => 'hello');
    const { port } = await startTunnellingProxy(createHttpServer(), api.port, '407 Who');
    const get = routeTo('https://api.test', { proxy: new URL(`http://me:hunter2@127.0.0.1:${port}`), tls: { ca } });
    await expect(get()).rejects.toThrow(`the proxy at 127.0.0.1:${port} answered HTTP 407 when asked for api.test:443`);
  });

  test('hands plain HTTP to the proxy as a whole URL', async () => {
    const { port } = await listen(createHttpServer((request, response) => response.end(request.url)));
    const get = routeTo('http://charts.test:8080', { proxy: new URL(`http://127.0.0.1:${port}`) });
    expect(await get()).toBe('http://charts.test:8080/a?b');
  });

  test('logs in to a SOCKS5 proxy that answers in pieces, and lets it resolve the name', async () => {
    const api = await startServer(() => 'hello');
    const heard = [];
    const converse = async (socket) => {
      for (const answer of [
        [5, 2],
        [1, 0],
        [5, 0, 0, 3, 2, 104, 105, 0, 0],
      ]) {
        heard.push((await once(socket, 'data'))[0].toString('latin1'));
        for (const byte of answer) {
          await new Promise((resolve) => setTimeout(resolve, 1));
          socket.write(Buffer.from([byte]));
        }
      }
      socket.pipe(connect(api.port, '127.0.0.1').on('error', () => {})).pipe(socket);
    };
    const { port } = await listen(createServer({ noDelay: true }, (socket) => void converse(socket)));
    const get = routeTo('https://api.test', { proxy: new URL(`socks5://me:pw@127.0.0.1:${port}`), tls: { ca } });
    expect(await get()).toBe('"hello"');
    expect(heard).toEqual(['\x05\x02\x00\x02', '\x01\x02me\x02pw', '\x05\x01\x00\x03\x08api.test\x01\xbb']);
  });

  test.each(['http', 'socks5'])('fails when an %s proxy hangs up', async (scheme) => {
    const { port } = await listen(createServer((socket) => socket.once('data', () => socket.end())));
    const get = routeTo('https://api.test', { proxy: new URL(`${scheme}://127.0.0.1:${port}`) });
    await expect(get()).rejects.toThrow('hung up');
  });

  test('can be aborted while it is still connecting', async () => {
    const abort = new AbortController();
    const { port } = await listen(createServer(() => abort.abort(new Error('enough'))));
    await expect(routeTo(`https://127.0.0.1:${port}`)({ signal: abort.signal })).rejects.toThrow('enough');
  });

  test('gives up on a reply that stops halfway', async () => {
    const api = await startServer((_, response) => void response.write('half'));
    await expect(routeTo(api.url, { tls: { ca } })({ silenceMs: 100 })).rejects.toThrow('no answer for 0.1s');
  });

  test('resumes its TLS session on a new connection', async () => {
    const api = await startServer((_, response) => {
      response.setHeader('connection', 'close');
      return response.socket.isSessionReused();
    });
    const get = routeTo(api.url, { tls: { ca } });
    expect([await get(), await get()]).toEqual(['false', 'true']);
  });
});

import { once } from 'node:events';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { fail, protocols, secret, secretRef, startStubApi } from '../../test/support/stub-api.ts';
import { stringifyJson } from '../base/json.ts';
import { warningsOf } from '../base/warning-header.ts';
import { objectPath } from './paths.ts';
import { parseExactJson } from './replies.ts';

const item = (name, resourceVersion) => ({ metadata: { name, resourceVersion } });
const names = (items) => items.map((it) => it.metadata.name);
const secrets = { apiVersion: 'v1', kind: 'Secret', namespace: 'shop' };

describe('paths', () => {
  test('a name is refused, or stays one segment of the path', () => {
    const name = fc.string({ unit: fc.constantFrom(...'a./%2e?#\\: \n\u00e9\ud800'.split('')), maxLength: 4 });
    const property = fc.property(name, name.filter(Boolean), (name, namespace) => {
      let path;
      try {
        path = objectPath({ apiVersion: 'v1', plural: 'secrets', namespaced: true }, namespace, name);
      } catch (error) {
        expect(error.code).toBe('invalid-name');
        return;
      }
      const segments = decodeURIComponent(new URL(path, 'http://host').pathname).split('/');
      expect(segments).toEqual(['', 'api', 'v1', 'namespaces', namespace, 'secrets', name]);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  test.each(['', undefined, '..', '../x'])('deleting the name %j sends nothing', async (name) => {
    const api = await startStubApi(() => secret);
    await expect((await api.connect()).delete({ ...secretRef, name })).rejects.toMatchObject({ code: 'invalid-name' });
    expect(api.requests).toEqual([]);
  });
});

describe('replies', () => {
  test('an int64 survives a round trip', () => {
    const property = fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), fc.double(), (int, float) => {
      const text = stringifyJson({ int, list: [int], quoted: `\\":${int},`, float });
      expect(stringifyJson(parseExactJson(text))).toBe(text);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('warnings are split and unquoted', () => {
    expect(warningsOf('299 - "unknown field \\"a, b\\"", 199 - "cache", 299 - "caf\xc3\xa9"')).toEqual([
      'unknown field "a, b"',
      'caf\u00e9',
    ]);
  });

  test.each([
    [200, '<html>Log in</html>'],
    [200, '{}'],
    [200, ''],
    [404, 'no such page'],
  ])('%i %j is not taken for an absent object or an empty list', async (status, body) => {
    const kube = await (await startStubApi((_, response) => void response.writeHead(status).end(body))).connect();
    await expect(kube.get(secretRef)).rejects.toMatchObject({ code: 'bad-reply' });
    await expect(kube.list(secrets)).rejects.toMatchObject({ code: 'bad-reply' });
  });

  test('a Status that reports a failure is one, even under a 200', async () => {
    const status = { kind: 'Status', metadata: {}, status: 'Failure', code: 500, message: 'no backend' };
    const kube = await (await startStubApi(() => status)).connect();
    for (const call of [
      () => kube.get(secretRef),
      () => kube.list(secrets),
      () => kube.apply(secret),
      () => kube.delete(secretRef),
    ])
      await expect(call()).rejects.toMatchObject({ status: 500, serverMessage: 'no backend' });
  });

  test.each([
    { kind: 'Status', metadata: {}, status: 'Success' },
    { metadata: { continue: 'again' }, items: [] },
  ])('%j is not taken for a list', async (reply) => {
    const kube = await (await startStubApi(() => reply)).connect();
    await expect(kube.list(secrets)).rejects.toMatchObject({ code: 'bad-reply' });
  });

  test('a list goes on through a page that a selector left empty', async () => {
    const pages = [[item('a')], null, [item('b')]];
    const api = await startStubApi(({ index }) => ({
      metadata: { resourceVersion: '1', continue: index < 2 ? `+/=${index}` : '' },
      items: pages[index],
    }));
    expect(names((await (await api.connect()).list(secrets)).items)).toEqual(['a', 'b']);
    expect(api.requests.map(({ query }) => query.get('continue'))).toEqual([null, '+/=0', '+/=1']);
  });

  test("a deletion's warning is passed on", async () => {
    const api = await startStubApi((_, response) => void response.writeHead(204, { warning: '299 - "in use"' }).end());
    const onWarning = vi.fn();
    await (await api.connect()).delete(secretRef, { onWarning });
    expect(onWarning.mock.calls).toEqual([['in use']]);
  });

  test('a log is returned as text', async () => {
    const api = await startStubApi((_, response) => void response.end('not {json\n'));
    const kube = await api.connect();
    expect(await kube.logs('shop', 'web', { container: 'a&b', tailLines: 0, previous: false })).toBe('not {json\n');
    const [{ path, query }] = api.requests;
    expect(`${path}?${query}`).toBe('/api/v1/namespaces/shop/pods/web/log?container=a%26b&tailLines=0');
  });

  test('an empty reply to a deletion is fine', async () => {
    const api = await startStubApi((_, response) => void response.writeHead(204).end());
    expect(await (await api.connect()).delete(secretRef)).toBe('deleted');
  });
});

describe('an expired page token', () => {
  const startApi = () =>
    startStubApi(({ query }, response) => {
      const token = query.get('continue');
      if (token === 'old') return fail(response, 410, { reason: 'Expired', metadata: { continue: 'new' } });
      if (token === 'new') return { metadata: { resourceVersion: '9' }, items: [item('c')] };
      if (query.has('limit')) return { metadata: { resourceVersion: '1', continue: 'old' }, items: [item('a')] };
      return { metadata: { resourceVersion: '9' }, items: [item('b'), item('c')] };
    });

  test('a list starts over, to stay one snapshot', async () => {
    const { items, resourceVersion } = await (await (await startApi()).connect()).list(secrets);
    expect([names(items), resourceVersion]).toEqual([['b', 'c'], '9']);
  });

  test('pages go on without a repeat', async () => {
    const seen = [];
    for await (const page of (await (await startApi()).connect()).pages(secrets))
      seen.push([...names(page.items), page.resourceVersion]);
    expect(seen).toEqual([
      ['a', '1'],
      ['c', '1'],
    ]);
  });

  test('pages go on without a repeat when the server offers no new token', async () => {
    const api = await startStubApi(({ query }, response) => {
      if (query.has('continue')) return fail(response, 410, { reason: 'Expired' });
      if (query.has('limit')) return { metadata: { resourceVersion: '1', continue: 'old' }, items: [item('a')] };
      return { metadata: { resourceVersion: '9' }, items: [item('a'), item('b')] };
    });
    const seen = [];
    for await (const { items, resourceVersion } of (await api.connect()).pages(secrets))
      seen.push([...names(items), resourceVersion]);
    expect(seen).toEqual([
      ['a', '1'],
      ['b', '1'],
    ]);
  });
});

describe('discovery', () => {
  const widgets = { resource: 'widgets', responseKind: { kind: 'Widget' }, scope: 'Cluster', verbs: ['get'] };
  const widget = { apiVersion: 'example.com/v2', kind: 'Widget', name: 'w' };

  test('a stale group is unavailable, not gone, and refreshes are shared and conditional', async () => {
    const versions = [
      { version: 'v2', freshness: 'Stale', resources: [widgets] },
      { version: 'v1', resources: [widgets, { resource: 'bare' }] },
    ];
    const api = await startStubApi(({ path, headers }, response) => {
      if (path === '/version') return { gitVersion: 'v1.34.0' };
      if (headers['if-none-match'] === '"1"') return void response.writeHead(304).end();
      response.setHeader('etag', '"1"');
      return {
        kind: 'APIGroupDiscoveryList',
        items: path === '/api' ? [] : [{ metadata: { name: 'example.com' }, versions }],
      };
    });
    const kube = await api.connect();
    await Promise.all([kube.discover(), kube.impersonate('bob').discover()]);
    expect(api.requests).toHaveLength(3);
    const errors = await Promise.all(Array.from({ length: 10 }, () => kube.get(widget).catch((error) => error.code)));
    expect(new Set(errors)).toEqual(new Set(['api-unavailable']));
    expect(api.requests).toHaveLength(9);
    expect(await kube.discover()).toMatchObject({
      groupVersions: ['example.com/v1'],
      unavailable: ['example.com/v2'],
      resources: [{ apiVersion: 'example.com/v1', plural: 'widgets', namespaced: false }],
    });
  });

  test('an older server is asked version by version', async () => {
    const resources = [
      { name: 'widgets/status', kind: 'Widget', namespaced: false },
      { name: 'widgets', kind: 'Widget', namespaced: false },
    ];
    const versions = ['v1', 'v2', 'v3'].map((version) => ({ version }));
    const replies = {
      '/version': { gitVersion: 'v1.25.3' },
      '/api': { versions: ['v1'] },
      '/api/v1': { resources: [] },
      '/apis': { groups: [{ name: 'example.com', versions, preferredVersion: { version: 'v2' } }] },
      '/apis/example.com/v1': { resources },
      '/apis/example.com/v2': { resources },
      '/apis/example.com/v2/widgets/w': item('w'),
    };
    const api = await startStubApi(({ path }, response) => replies[path] ?? fail(response, 403));
    const kube = await api.connect();
    expect((await kube.get(widget)).metadata.name).toBe('w');
    const discovery = await kube.discover();
    expect(discovery).toMatchObject({ kubeVersion: 'v1.25.3', unavailable: ['example.com/v3'] });
    expect(discovery.findPreferred('example.com', 'Widget')).toMatchObject({ version: 'v2', plural: 'widgets' });
  });

  test('a failure is not remembered', async () => {
    let isDown = true;
    const api = await startStubApi((_, response) =>
      isDown ? fail(response, 403) : { gitVersion: 'v1.34.0', kind: 'APIGroupDiscoveryList' },
    );
    const kube = await api.connect();
    await expect(kube.discover()).rejects.toMatchObject({ status: 403 });
    isDown = false;
    expect((await kube.discover()).kubeVersion).toBe('v1.34.0');
  });
});

describe.each(protocols)('a watch over %s', (protocol) => {
  const line = (type, object) => `${JSON.stringify({ type, object })}\n`;

  /** Each step of the script answers one request. */
  async function watchScript(script, handlers = {}) {
    const api = await startStubApi(({ index }, response) => script[index]?.(response), protocol);
    const kube = await api.connect({ timing: { watchSeconds: 1, patienceMs: 0 } });
    const abort = new AbortController();
    const seen = [];
    const done = kube.watch(secrets, {
      signal: abort.signal,
      onList: (items) => seen.push(`list ${names(items).join()}`),
      onEvent: ({ type, object }) => seen.push(`${type} ${object.kind} ${object.metadata.name}`),
      ...handlers,
    });
    return { api, abort, seen, done };
  }
  const list =
    (version, ...items) =>
    () => ({ metadata: { resourceVersion: version }, items: items.map((it) => item(it)) });

  test('goes on from its last event or bookmark, whatever ends the connection', async () => {
    const bytes = Buffer.from(line('ADDED', item('\u00e9', '2')));
    const middle = bytes.indexOf(0xa9);
    const { api, abort, seen, done } = await watchScript([
      list('1', 'a'),
      (response) => void response.write(bytes.subarray(0, middle), () => response.end(bytes.subarray(middle))),
      (response) =>
        void response.write(`${line('BOOKMARK', item('', '3'))}{"type":"ADD`, () =>
          setTimeout(() => api.sockets.at(-1).destroy(), 20),
        ),
      (response) => fail(response, 503),
      (response) => void response.write(line('MODIFIED', item('a', '4'))),
      (response) => void response.end(line('ERROR', { kind: 'Status', code: 410, message: 'too old' })),
      list('7', 'b'),
      (response) => fail(response, 504, { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }),
      list('5', 'c'),
      (response) => void response.write(line('DELETED', item('c', '6'))),
    ]);
    await vi.waitFor(() => expect(seen).toHaveLength(6), 30_000);
    abort.abort();
    await done;
    expect(seen).toEqual([
      'list a',
      'added Secret \u00e9',
      'modified Secret a',
      'list b',
      'list c',
      'deleted Secret c',
    ]);
    const positions = api.requests.slice(0, 10).map(({ query }) => query.get('resourceVersion'));
    expect(positions).toEqual([null, '1', '2', '3', '3', '4', null, '7', null, '5']);
  });

  test('waits as long as a throttling event asks', async () => {
    const times = [];
    const throttle = (response) => {
      times.push(performance.now());
      response.end(line('ERROR', { kind: 'Status', code: 429, message: 'slow', details: { retryAfterSeconds: 0.3 } }));
    };
    const { abort, done } = await watchScript([list('1'), throttle, throttle]);
    await vi.waitFor(() => expect(times).toHaveLength(2), 30_000);
    abort.abort();
    await done;
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(300);
  });

  test('outlasts the refusals of a server that is starting up again', async () => {
    let isBack = false;
    const back = () => {
      isBack = true;
    };
    const script = [list('1'), (response) => response.end(), (response) => fail(response, 403), back];
    const { abort, done } = await watchScript(script);
    await Promise.race([done, vi.waitFor(() => expect(isBack).toBe(true), 30_000)]);
    abort.abort();
    await done;
  });

  test('rejects when the right to watch is missing', async () => {
    const { done } = await watchScript([list('1'), (response) => fail(response, 403)]);
    await expect(done).rejects.toThrow('cannot watch Secret objects in shop: refused');
  });

  test("ends with its callback's error, and hangs up", async () => {
    const onEvent = () => {
      throw new Error('mine');
    };
    let hangUp: Promise<unknown> | undefined;
    const stream = (response) => {
      hangUp = once(response, 'close');
      response.write(line('ADDED', item('a', '2')));
    };
    const { done } = await watchScript([list('1'), stream], { onEvent });
    await expect(done).rejects.toThrow('mine');
    await hangUp;
  });
});

test('an urgent write goes before the requests that wait for their turn', async () => {
  const api = await startStubApi(() => secret);
  const kube = await api.connect();
  const reads = Array.from({ length: 300 }, () => kube.get(secretRef));
  await reads[0];
  await Promise.all([...reads, kube.patch(secretRef, 'merge', {}, { isUrgent: true })]);
  expect(api.requests.findIndex(({ method }) => method === 'PATCH')).toBeLessThan(200);
});

import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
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
  versionOf,
} from '../../../test/support/chart-servers.ts';
import { writeFiles } from '../../../test/support/helm-oracle.ts';
import { sha256 } from '../digest.ts';
import { parseChallenges } from './client.ts';
import { nextLink } from './registry.ts';

// These are the replies that a real registry cannot be made to give. test/full/registry.test.ts runs a real one.
const plainHttp = true;
const credentials = { username: 'ann', password: 'p:w' };
const authorization = basic('ann', 'p:w');

async function startRegistry(options) {
  const server = await startServer(options);
  const archive = await chartArchive('web', '1.1.0');
  const layer = {
    mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip',
    digest: `sha256:${sha256(archive)}`,
  };
  const manifest = JSON.stringify({ schemaVersion: 2, layers: [layer] });
  const blob = `/v2/team/web/blobs/${layer.digest}`;
  server.paths.set('/v2/team/web/manifests/1.1.0', manifest).set(blob, archive);
  const source = { repository: `oci://${server.host}/team/`, name: 'web', version: '1.1.0' };
  return { ...server, source, archive, manifest, blob };
}

/** Each token is good for one request. */
function demandTokens(registry, realm, scope = 'repository:team/web:pull,push') {
  let issued = 0;
  let used = 0;
  const challenge = `Bearer realm="${realm.url}/token",service="reg",scope="${scope}"`;
  realm.paths.set('/token', async (request, response) => {
    realm.forms = [...(realm.forms ?? []), await text(request)];
    response.end(JSON.stringify({ access_token: `t${++issued}` }));
  });
  for (const [path, content] of registry.paths)
    registry.paths.set(path, (request, response) => {
      if (request.headers.authorization !== `Bearer t${used + 1}`)
        return response.writeHead(401, { 'www-authenticate': challenge }).end();
      used++;
      return response.end(content);
    });
}

test('challenges are read with their quoting', () => {
  const challenges = parseChallenges(
    'Basic realm="a, b=c", BEARER realm="https://x/\\"t", Service=reg ,scope="r:a:pull,push"',
  );
  expect([...challenges].map(([scheme, fields]) => [scheme, Object.fromEntries(fields)])).toEqual([
    ['basic', { realm: 'a, b=c' }],
    ['bearer', { realm: 'https://x/"t', service: 'reg', scope: 'r:a:pull,push' }],
  ]);
});

test('tags are read page by page, through an empty page', async () => {
  const registry = await startRegistry();
  const pages = [['1.0.0', 'latest'], null, ['1.1.0', 'v1.9.0', '2.0.0']];
  registry.paths.set('/v2/team/web/tags/list', (request, response) => {
    const page = Number(/last=(\d)/.exec(request.url)?.[1] ?? 0);
    if (page < 2)
      response.setHeader('link', `</first>; rel="prev", </v2/team/web/tags/list?last=${page + 1}>; rel="next"`);
    response.end(JSON.stringify({ tags: pages[page] }));
  });
  expect(await versionOf(testStore().load({ ...registry.source, version: '^1' }, { plainHttp }))).toBe('1.1.0');
});

test.each([
  ['<a>; rel=next', 'a'],
  ['<a>; REL = "prev NEXT"', 'a'],
  ['<a>; title="x, <b>; rel=next"; rel="first", <c,d>; rel="next"', 'c,d'],
  ['<a>; rel="next-archive"', undefined],
])('the next page of %s is %s', (header, target) => {
  expect(nextLink(header)).toBe(target);
});

test.each(['', '<html>Log in</html>'])('%j is taken for neither tags nor a manifest', async (body) => {
  const registry = await startRegistry();
  registry.paths.set('/v2/team/web/tags/list', body).set('/v2/team/web/manifests/1.1.0', body);
  for (const version of ['^1', '1.1.0']) {
    const { message } = await failureOf(testStore().load({ ...registry.source, version }, { plainHttp }));
    expect(message).toContain('did not answer as an OCI registry does');
  }
});

test('a warning is passed on once', async () => {
  const registry = await startRegistry();
  for (const [path, content] of registry.paths)
    registry.paths.set(path, (_, response) => response.setHeader('warning', '299 - "moving soon"').end(content));
  const warnings = [];
  await testStore(undefined, { onWarning: (text) => warnings.push(text) }).load(registry.source, { plainHttp });
  expect(warnings).toEqual([`${registry.host}: moving soon`]);
});

test('throttling that outlasts the retries says when to come back', async () => {
  const registry = await startRegistry();
  registry.paths.set(registry.blob, (_, response) => response.writeHead(429, { 'retry-after': '600' }).end());
  expect((await failureOf(testStore().load(registry.source, { plainHttp }))).hint).toContain('Try again in 600 s');
});

test('a manifest must be of the type that it is served as', async () => {
  const registry = await startRegistry();
  const mediaType = 'application/vnd.oci.image.manifest.v1+json';
  const load = (type) => {
    const manifest = JSON.stringify({ ...JSON.parse(registry.manifest), mediaType });
    registry.paths.set('/v2/team/web/manifests/1.1.0', (_, response) =>
      response.setHeader('content-type', type).end(manifest),
    );
    return testStore().load(registry.source, { plainHttp });
  };
  expect(await versionOf(load(`${mediaType}; charset=utf-8`))).toBe('1.1.0');
  expect((await failureOf(load(mediaType.replace('manifest', 'index')))).message).toContain('another type');
});

test('an image index gives its one chart, and no guess among several', async () => {
  const registry = await startRegistry();
  const load = (...manifests) => {
    const entries = manifests.map((manifest) => ({ digest: `sha256:${sha256(manifest)}` }));
    for (const [index, { digest }] of entries.entries())
      registry.paths.set(`/v2/team/web/manifests/${digest}`, manifests[index]);
    registry.paths.set('/v2/team/web/manifests/1.1.0', JSON.stringify({ manifests: entries }));
    return testStore().load(registry.source, { plainHttp });
  };
  expect(await versionOf(load('{"layers":[]}', registry.manifest))).toBe('1.1.0');
  const other = registry.manifest.replace(sha256(registry.archive), sha256('other'));
  expect((await failureOf(load(registry.manifest, other))).message).toContain('an index of several charts');
});

describe('tokens', () => {
  async function loadWithIdentityToken(registry) {
    const home = testFolder();
    const auths = { [registry.host]: { username: 'ann', identitytoken: 'a&b' } };
    await writeFiles(home, { '.docker/config.json': JSON.stringify({ auths }) });
    return testStore(home).load(registry.source, { plainHttp });
  }

  test.each([
    ['repository:mirror:5000/web:push,pull repository:other:push', ['repository:mirror:5000/web:pull']],
    ['aws', ['aws']],
    ['', ['repository:team/web:pull']],
  ])('for the scope %j are asked for as %j', async (scope, expected) => {
    const [registry, realm] = [await startRegistry(), await startServer()];
    demandTokens(registry, realm, scope);
    await testStore().load(registry.source, { plainHttp });
    expect(new URL(realm.requests[0].url, realm.url).searchParams.getAll('scope')).toEqual(expected);
  });

  test('are asked for reading only, and renewed when they expire', async () => {
    const [registry, realm] = [await startRegistry(), await startServer({ authorization })];
    demandTokens(registry, realm);
    await testStore().load(registry.source, { plainHttp, credentials });
    expect(realm.requests.map(({ url }) => decodeURIComponent(url))).toEqual(
      Array(2).fill('/token?service=reg&scope=repository:team/web:pull'),
    );
    expect(registry.requests.map(({ headers }) => headers.authorization)).not.toContain(authorization);
  });

  test('an identity token is exchanged by POST, with all scopes in one field', async () => {
    const [registry, realm] = [await startRegistry(), await startServer()];
    demandTokens(registry, realm, 'repository:a:pull repository:b:pull');
    await loadWithIdentityToken(registry);
    expect(Object.fromEntries(new URLSearchParams(realm.forms[0]))).toMatchObject({
      grant_type: 'refresh_token',
      refresh_token: 'a&b',
      scope: 'repository:a:pull repository:b:pull',
    });
  });

  test('an identity token goes by GET to a service without OAuth 2', async () => {
    const [registry, realm] = [await startRegistry(), await startServer()];
    demandTokens(registry, realm);
    const issue = realm.paths.get('/token');
    realm.paths.set('/token', (request, response) =>
      request.method === 'POST' ? response.writeHead(404).end() : issue(request, response),
    );
    await loadWithIdentityToken(registry);
    expect(realm.requests[1].headers.authorization).toBe(basic('ann', 'a&b'));
  });

  test('an identity token follows a 307 within its service, and no further', async () => {
    const [registry, realm, other] = [await startRegistry(), await startServer(), await startServer()];
    demandTokens(registry, realm);
    const moveTo = (location) =>
      realm.paths.set('/token', (_, response) => response.writeHead(307, { location }).end());
    realm.paths.set('/moved', realm.paths.get('/token'));
    moveTo('/moved');
    await loadWithIdentityToken(registry);
    expect(realm.forms[0]).toContain('refresh_token=a%26b');
    moveTo(`${other.url}/token`);
    expect((await failureOf(loadWithIdentityToken(registry))).message).toContain('answered 307');
    expect(other.requests).toEqual([]);
  });

  test('a login for an HTTPS registry is not sent over HTTP', async () => {
    const [registry, realm] = [await startRegistry({ tls: 'server' }), await startServer()];
    demandTokens(registry, realm);
    const options = { credentials: { ...credentials, ca: (await testKeyPair()).cert } };
    expect((await failureOf(testStore().load(registry.source, options))).message).toContain('over plain HTTP');
    expect(realm.requests).toEqual([]);
  });

  test('the storage that a blob redirects to gets no login, and cannot ask for one', async () => {
    const [registry, storage] = [await startRegistry({ authorization }), await startServer()];
    registry.paths.set(registry.blob, redirectTo(`${storage.url}/blob`));
    storage.paths.set('/blob', registry.archive);
    await testStore().load(registry.source, { plainHttp, credentials });
    storage.paths.set('/blob', (_, response) =>
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${storage.url}/t"` }).end(),
    );
    expect((await failureOf(testStore().load(registry.source, { plainHttp, credentials }))).code).toBe('source-denied');
    expect(storage.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual(
      Array(2).fill(['/blob', undefined]),
    );
  });
});

describe('saved logins', () => {
  const auth = authorization.slice('Basic '.length);
  const helper = (host) => `#!/bin/sh\n[ "$1 $(cat)" = "get ${host}" ] && echo '{"Username":"ann","Secret":"p:w"}'\n`;
  const helm = '.config/helm/registry/config.json';
  const docker = '.docker/config.json';

  test.each([
    [
      "Helm's, before Docker's",
      (host) => ({ [helm]: { auths: { [host]: { auth } } }, [docker]: { credsStore: 'absent' } }),
    ],
    ["Docker's, under an old-style key", (host) => ({ [docker]: { auths: { [`https://${host}/v1/`]: { auth } } } })],
    ['a helper for the host', (host) => ({ [docker]: { credsStore: 'absent', credHelpers: { [host]: 'test' } } })],
    [
      'the second store, when the first has none',
      () => ({ [helm]: { credsStore: 'empty' }, [docker]: { credsStore: 'test' } }),
    ],
  ])('%s', async (_, configs) => {
    const registry = await startRegistry({ authorization });
    const home = testFolder();
    const helpers = {
      'docker-credential-test': helper(registry.host),
      'docker-credential-empty': '#!/bin/sh\necho credentials not found in native keychain; exit 1\n',
    };
    await writeFiles(home, helpers);
    for (const name of Object.keys(helpers)) chmodSync(join(home, name), 0o755);
    for (const [name, config] of Object.entries(configs(registry.host)))
      await writeFiles(home, { [name]: `\ufeff${JSON.stringify(config)}` });
    const env = { PATH: `${home}:${process.env.PATH}` };
    expect(await versionOf(testStore(home, { env }).load(registry.source, { plainHttp }))).toBe('1.1.0');
    const forTenants = testStore(home, { env, tenants: {} });
    expect((await failureOf(forTenants.load(registry.source, { plainHttp }))).code).toBe('source-denied');
    await registry.stop();
    expect((await failureOf(forTenants.load(registry.source, { plainHttp }))).code).toBe('source-unreachable');
  });

  test.each([
    ['{"auths": hunter2', /config.json is not a JSON object$/],
    ['{"credsStore": "absent"}', /^docker-credential-absent is not installed/],
  ])('the config %s is reported', async (config, message) => {
    const registry = await startRegistry({ authorization });
    const home = testFolder();
    await writeFiles(home, { [docker]: config });
    expect((await failureOf(testStore(home).load(registry.source, { plainHttp }))).message).toMatch(message);
  });
});

test('a manifest or a layer that does not match its digest is refused', async () => {
  const registry = await startRegistry();
  const code = async (version) =>
    (await failureOf(testStore().load({ ...registry.source, version }, { plainHttp }))).code;
  const other = `sha256:${sha256('other')}`;
  registry.paths.set(`/v2/team/web/manifests/${other}`, registry.manifest);
  registry.paths.set('/v2/team/web/manifests/2.0.0', (_, response) =>
    response.setHeader('docker-content-digest', other).end(registry.manifest),
  );
  registry.paths.set(
    '/v2/team/web/manifests/image',
    '{"layers":[{"mediaType":"application/vnd.oci.image.layer.v1.tar"}]}',
  );
  registry.paths.set(registry.blob, await chartArchive('web', '6.6.6'));
  for (const version of [other, '2.0.0', '1.1.0']) expect(await code(version)).toBe('digest-mismatch');
  expect(await code('image')).toBe('not-a-chart');
  expect(await code('sha256:../x')).toBe('invalid-source');
});

test("an index may point into a registry, with the archive's digest or the manifest's", async () => {
  const [registry, repository] = [await startRegistry(), await startRepository({ authorization })];
  const load = async (digest) => {
    await repository.publish('web', '1.1.0', { entry: { digest, urls: [`oci://${registry.host}/team/web:1.1.0`] } });
    return testStore().load({ repository: repository.url, name: 'web' }, { plainHttp, credentials });
  };
  for (const digest of [sha256(registry.archive), `sha256:${sha256(registry.manifest)}`])
    expect(await versionOf(load(digest))).toBe('1.1.0');
  expect((await failureOf(load(sha256('other')))).code).toBe('digest-mismatch');
  expect(new Set(registry.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
});

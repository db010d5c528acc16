import { randomUUID, sign, X509Certificate } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { sourceFromArgument } from '../../src/source/argument.ts';
import {
  basic,
  chartYaml,
  failureOf,
  helmIn,
  signingKey,
  startServer,
  testFolder,
  testKeyPair,
  testStore,
  versionOf,
} from '../support/chart-servers.ts';
import { writeFiles } from '../support/helm-oracle.ts';
import { startProcess } from '../support/process.ts';

const credentials = { username: 'ann', password: 'pw' };
const loginFlags = ['--username', 'ann', '--password', 'pw'];

/** Needs `docker-registry` on the PATH, as Debian's and Ubuntu's package of that name puts it. */
async function startRegistry(home, { auth, tls } = {}) {
  await writeFiles(home, { ...(await testKeyPair()) });
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: join(home, 'storage') } },
    http: { addr: '127.0.0.1:0', tls: tls && { certificate: join(home, 'cert'), key: join(home, 'key') } },
    auth,
  };
  await writeFiles(home, { 'registry.json': JSON.stringify(config) });
  const { child, output, result } = startProcess('docker-registry', ['serve', join(home, 'registry.json')], {
    env: { PATH: process.env.PATH },
  });
  const stop = async () => {
    child.kill();
    await result;
  };
  onTestFinished(stop);
  const host = await Promise.race([
    vi.waitUntil(() => /listening on ([\d.:]+)/.exec(output.stderr)?.[1], { timeout: 60_000 }),
    result.then(({ stderr }) => Promise.reject(new Error(stderr))),
  ]);
  const repository = `oci://${host}/team`;
  const pushFlags = tls ? ['--ca-file', join(home, 'cert')] : ['--plain-http'];
  const push = async (version, { values = '', packageFlags = [] } = {}) => {
    await writeFiles(home, { 'web/Chart.yaml': chartYaml('web', version), 'web/values.yaml': values });
    await helmIn(home, 'package', 'web', ...packageFlags);
    await helmIn(home, 'push', `web-${version}.tgz`, repository, ...pushFlags);
  };
  return { host, repository, push, stop, at: (version) => ({ repository, name: 'web', version }) };
}

/** Signs tokens for `ann` alone, as the registry's token protocol has it. */
async function startTokenService() {
  const { cert, key } = await testKeyPair();
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const otherwise = (request, response) => {
    const access = new URL(request.url, 'http://service').searchParams.getAll('scope').map((scope) => {
      const [type, name, actions] = scope.split(':');
      return { type, name, actions: actions.split(',') };
    });
    const now = Math.floor(Date.now() / 1000);
    const header = { typ: 'JWT', alg: 'RS256', x5c: [new X509Certificate(cert).raw.toString('base64')] };
    const claims = {
      iss: 'issuer',
      sub: 'ann',
      aud: 'registry',
      nbf: now - 60,
      exp: now + 600,
      jti: randomUUID(),
      access,
    };
    const signed = `${encode(header)}.${encode(claims)}`;
    response.end(
      JSON.stringify({ token: `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}` }),
    );
  };
  return startServer({ tls: 'server', authorization: basic('ann', 'pw'), otherwise });
}

test('by tag, range and digest, online and offline', async () => {
  const home = testFolder();
  const { host, at, push, stop } = await startRegistry(home);
  for (const version of ['1.2.0', '1.10.0+build.7', '2.0.0-rc.1']) await push(version);
  const manifest = await fetch(`http://${host}/v2/team/web/manifests/1.2.0`, {
    headers: { accept: 'application/vnd.oci.image.manifest.v1+json' },
  });
  const digest = manifest.headers.get('docker-content-digest');
  const load = (source) => testStore(home).load(source, { plainHttp: true });

  const picks = { '': '1.10.0+build.7', '~1.2': '1.2.0', '1.10.0+build.7': '1.10.0+build.7', '>0.0.0-0': '2.0.0-rc.1' };
  for (const [range, version] of Object.entries(picks)) {
    expect(await versionOf(load(at(range)))).toBe(version);
    expect(await helmIn(home, 'show', 'chart', `oci://${host}/team/web`, '--version', range, '--plain-http')).toContain(
      `version: ${version}`,
    );
  }
  expect(await versionOf(load(sourceFromArgument(`oci://${host}/team/web:1.2.0@${digest}`)))).toBe('1.2.0');
  expect((await failureOf(load(at(`2.0.0-rc.1@${digest}`)))).code).toBe('digest-mismatch');
  expect((await failureOf(load(at('9.0.0')))).code).toBe('version-not-found');
  expect((await failureOf(testStore(home).load(at('1.2.0')))).hint).toContain('--plain-http');

  await push('1.2.0', { values: 'again: true' });
  const values = async () => [(await load(at('1.2.0'))).values, (await load(at(digest))).values];
  expect(await values()).toEqual([{ again: true }, {}]);
  await stop();
  expect(await values()).toEqual([{ again: true }, {}]);
  expect((await failureOf(load(at('^1')))).code).toBe('source-unreachable');
});

test.each(['htpasswd', 'token'])("%s auth over TLS: given credentials, and Helm's login", async (kind) => {
  const home = testFolder();
  await writeFiles(home, { htpasswd: `ann:${hashSync('pw', 4)}\n` });
  const settings =
    kind === 'token'
      ? {
          realm: `${(await startTokenService()).url}/token`,
          service: 'registry',
          issuer: 'issuer',
          rootcertbundle: join(home, 'cert'),
        }
      : { realm: 'charts', path: join(home, 'htpasswd') };
  const { host, at, push } = await startRegistry(home, { tls: true, auth: { [kind]: settings } });
  await helmIn(home, 'registry', 'login', host, ...loginFlags, '--ca-file', join(home, 'cert'));
  await push('1.0.0');
  const { cert: ca } = await testKeyPair();

  expect(await versionOf(testStore(home).load(at('^1'), { credentials: { ca } }))).toBe('1.0.0');
  const forTenants = testStore(home, { tenants: {} });
  expect(await versionOf(forTenants.load(at('1.0.0'), { credentials: { ca, ...credentials } }))).toBe('1.0.0');
  for (const login of [{}, { ...credentials, password: 'guess' }])
    expect((await failureOf(forTenants.load(at('1.0.0'), { credentials: { ca, ...login } }))).code).toBe(
      'source-denied',
    );
});

test('provenance and dependencies come from the registry', async () => {
  const home = testFolder();
  const { repository, at, push } = await startRegistry(home);
  const { keyring, signFlags } = await signingKey(home);
  await push('1.0.0+a', { packageFlags: signFlags });
  await writeFiles(home, {
    'shop/Chart.yaml': chartYaml(
      'shop',
      '1.0.0',
      `dependencies: [{name: web, version: ^1, repository: "${repository}"}]`,
    ),
  });
  await helmIn(home, 'dependency', 'update', 'shop', '--plain-http');
  rmSync(join(home, 'shop/charts'), { recursive: true });
  await push('1.1.0');
  const store = testStore(home);

  expect(await versionOf(store.load(at('~1.0'), { plainHttp: true, keyring }))).toBe('1.0.0+a');
  expect((await failureOf(store.load(at('1.1.0'), { plainHttp: true, keyring }))).message).toContain(
    'no provenance file',
  );
  const shop = await store.load({ path: join(home, 'shop') }, { plainHttp: true });
  expect(shop.subcharts.map(({ metadata }) => metadata.version)).toEqual(['1.0.0+a']);
});

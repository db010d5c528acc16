import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { certificateFor, fail, key, secret, secretRef, startStubApi } from '../../test/support/stub-api.ts';
import { describeError } from '../base/error.ts';

const authorizations = (api) => api.requests.map((request) => request.headers.authorization);

function advanceClock(ms) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => void vi.useRealTimers());
}

describe('static credentials', () => {
  test('a password, a certificate and an impersonated identity all arrive', async () => {
    const api = await startStubApi(() => secret);
    const user = {
      username: 'me',
      password: 'p:w',
      'client-certificate': 'tls/me.crt',
      'client-key-data': btoa(key),
      as: 'zo\u00eb',
      'as-uid': '7',
      'as-groups': ['a', 'b'],
      'as-user-extra': { 'example.com/scope': ['view'] },
    };
    const kube = await api.connect({ user, files: { 'tls/me.crt': certificateFor('alice') } });
    await kube.get(secretRef);
    await kube.impersonate('bob').get(secretRef);
    expect(api.requests[0]).toMatchObject({
      client: 'alice',
      headers: {
        authorization: `Basic ${btoa('me:p:w')}`,
        'impersonate-user': 'zo\xc3\xab',
        'impersonate-uid': '7',
        'impersonate-group': 'a, b',
        'impersonate-extra-example.com%2fscope': 'view',
      },
    });
    const second = Object.entries(api.requests[1].headers).filter(([name]) => name.startsWith('impersonate'));
    expect(second).toEqual([['impersonate-user', 'bob']]);
  });

  test.each(['', ' ', 'a\r\nb: c'])('impersonating %j is refused, not ignored', async (user) => {
    const kube = await (await startStubApi(() => secret)).connect();
    expect(() => kube.impersonate(user)).toThrow('cannot impersonate');
  });

  test('a token file is read again after a minute or a 401, and a gap in it is bridged', async () => {
    const api = await startStubApi(({ index }, response) => (index === 2 ? fail(response, 401) : secret));
    const kube = await api.connect({ user: { tokenFile: 'token' }, files: { token: '\ufeffone\r\n' } });
    const file = join(kube.folder, 'token');
    await kube.get(secretRef);
    writeFileSync(file, 'two');
    advanceClock(61_000);
    await kube.get(secretRef);
    writeFileSync(file, 'three');
    await kube.get(secretRef);
    rmSync(file);
    advanceClock(61_000);
    await kube.get(secretRef);
    expect(authorizations(api)).toEqual(['one', 'two', 'two', 'three', 'three'].map((token) => `Bearer ${token}`));
  });

  test('a refused token is not sent twice, and stays out of the error even if the page echoes it', async () => {
    const api = await startStubApi(({ headers }, response) => void response.writeHead(401).end(headers.authorization));
    const error = await (await api.connect({ user: { token: 'hunter2' } })).get(secretRef).catch(describeError);
    expect(error).toMatch(/^cannot read Secret shop\/db: HTTP 401\nThe token is wrong, expired or for another cluster/);
    expect(api.requests).toHaveLength(1);
  });

  const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.c2ln`;
  test.each([
    [{ token: jwt({ exp: 1e9 }) }, 'The token expired at 2001-09-09T01:46:40Z. Log in'],
    [{ token: jwt({ nbf: 1e10 }) }, "The token is not valid before 2286-11-20T17:46:40Z. Check this machine's clock"],
    [{ token: jwt({ exp: 1e300, nbf: 1e300 }) }, 'The token is wrong'],
    [{ username: 'me', password: 'x' }, 'The password is wrong'],
    [{}, 'No credentials were sent'],
  ])('a 401 for %j says why', async (user, hint) => {
    const api = await startStubApi((_, response) => fail(response, 401));
    expect(await (await api.connect({ user })).get(secretRef).catch(describeError)).toContain(hint);
  });

  test('a 401 for an expired certificate names its file and its date', async () => {
    const api = await startStubApi((_, response) => fail(response, 401));
    const user = { 'client-certificate': 'me.crt', 'client-key-data': btoa(key) };
    const kube = await api.connect({ user, files: { 'me.crt': certificateFor('alice') } });
    advanceClock(7_200_000);
    expect(await kube.get(secretRef).catch(describeError)).toMatch(/certificate from \S+me.crt expired at 20\d\d-/);
  });

  test.each([
    [
      'User "alice" cannot list resource "secrets" in API group "" in the namespace "shop"',
      'a Role in shop that gives alice get, list, watch on secrets,',
    ],
    [
      'User "alice" cannot patch resource "clusterroles" in API group "rbac.authorization.k8s.io" at the cluster scope',
      'a ClusterRole that gives alice get, list, watch, create, update, patch, delete on clusterroles.rbac.authorization.k8s.io,',
    ],
    [
      'User "alice" cannot get resource "pods/log" in API group "" in the namespace "shop"',
      'gives alice get on pods/log,',
    ],
    ['User "system:anonymous" cannot get path "/apis"', 'The cluster saw no credentials'],
  ])('a 403 for %s says what to ask for', async (message, hint) => {
    const api = await startStubApi((_, response) => fail(response, 403, { message }));
    expect(await (await api.connect()).get(secretRef).catch(describeError)).toContain(hint);
  });

  test('a damaged key is explained', async () => {
    const api = await startStubApi(() => secret);
    const user = {
      'client-certificate-data': btoa(certificateFor('alice')),
      'client-key-data': btoa(key.slice(0, 200)),
    };
    expect(await (await api.connect({ user })).get(secretRef).catch(describeError)).toContain('its key is damaged');
  });
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const output = (status) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
  // Run N prints the file N, and notes what it was told.
  const script = `#!/bin/sh
cd "$(dirname "$0")"
printf '%s\\n' "$1 $GREETING $KUBERNETES_EXEC_INFO" >> runs
cat "$(grep -c '' runs)"
`;

  async function withPlugin(api, outputs, exec = {}, cluster = {}) {
    const files = { 'bin/login': script, ...Object.fromEntries(outputs.map((text, i) => [`bin/${i + 1}`, text])) };
    const user = { exec: { apiVersion, command: 'bin/login', interactiveMode: 'Never', ...exec } };
    const kube = await api.connect({ user, cluster, files });
    return { kube, runs: () => readFileSync(join(kube.folder, 'bin/runs'), 'utf8').trim().split('\n') };
  }

  const burst = (kube) => Promise.all(Array.from({ length: 5 }, () => kube.get(secretRef)));

  test('is named when the cluster refuses what it gives, after one more run', async () => {
    const api = await startStubApi((_, response) => fail(response, 401));
    const { kube, runs } = await withPlugin(api, [{ token: 'one' }, { token: 'two' }].map(output));
    expect(await kube.get(secretRef).catch(describeError)).toMatch(
      /plugin \S+bin\/login gave. Log in to your provider/,
    );
    expect(runs()).toHaveLength(2);
  });

  test('runs once for many requests, and again on expiry and on a 401', async () => {
    let revoked = '';
    const api = await startStubApi(({ headers }, response) =>
      headers.authorization === revoked ? fail(response, 401) : secret,
    );
    const expirationTimestamp = new Date(Date.now() + 600_000).toISOString();
    const statuses = [{ token: 'one', expirationTimestamp }, { token: 'two' }, { token: 'three' }];
    const { kube, runs } = await withPlugin(api, statuses.map(output));
    await burst(kube);
    advanceClock(300_000);
    await burst(kube);
    expect(runs()).toHaveLength(1);
    advanceClock(301_000);
    await burst(kube);
    revoked = 'Bearer two';
    await burst(kube);
    expect(runs()).toHaveLength(3);
    const sent = ['one', 'one', 'two', 'two', 'three'].flatMap((token) => Array(5).fill(`Bearer ${token}`));
    const byText = (a, b) => a.localeCompare(b);
    expect(authorizations(api).sort(byText)).toEqual(sent.sort(byText));
  });

  test('a new certificate gets a new connection', async () => {
    const api = await startStubApi(({ index }, response) => (index === 0 ? fail(response, 401) : secret));
    const outputs = ['alice', 'bob'].map((name) =>
      output({ clientCertificateData: certificateFor(name), clientKeyData: key }),
    );
    await (await withPlugin(api, outputs)).kube.get(secretRef);
    expect(api.requests.map((request) => request.client)).toEqual(['alice', 'bob']);
  });

  test('gets its arguments, its variables and the cluster', async () => {
    const api = await startStubApi(() => secret);
    const exec = { args: ['$HOME;x'], env: [{ name: 'GREETING', value: 'hi' }], provideClusterInfo: true };
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
    const { kube, runs } = await withPlugin(api, [output({ token: 't' })], exec, { extensions });
    await kube.get(secretRef);
    const [argument, greeting, info] = runs()[0].split(' ');
    const cluster = {
      server: api.url,
      'certificate-authority-data': btoa(certificateFor('api.test')),
      config: { audience: 'a' },
    };
    expect([argument, greeting]).toEqual(['$HOME;x', 'hi']);
    expect(JSON.parse(info)).toEqual({ apiVersion, kind: 'ExecCredential', spec: { interactive: false, cluster } });
  });

  test.each([
    ['{"token": "hunter2', {}, 'printed something other than JSON'],
    ['hunter2', {}, 'printed no ExecCredential'],
    [output({ token: 'hunter2' }).replace('/v1', '/v1beta1'), {}, 'did not answer in'],
    [output({}), {}, 'neither a token nor a certificate'],
    [output({ clientKeyData: 'hunter2' }), {}, 'only one of a certificate and its key'],
    [output({ token: 'hunter2', expirationTimestamp: 'soon' }), {}, 'is not a time'],
    [output({ token: 'hunter2\nx' }), {}, 'line break'],
    ['', { command: 'false' }, 'failed with exit code 1'],
    [
      '',
      { command: 'no-such-login', installHint: 'Get it from IT.\n' },
      'no-such-login was not found\nGet it from IT.',
    ],
    ['', { interactiveMode: 'Always' }, 'needs a terminal'],
  ])('explains %j from %j', async (text, exec, message) => {
    const api = await startStubApi(() => secret);
    const error = await (await withPlugin(api, [text], exec)).kube.get(secretRef).catch(describeError);
    expect(error).toContain(message);
    expect(error).not.toContain('hunter2');
    expect(api.requests).toEqual([]);
  });

  test('one that hangs can be abandoned, and ends with the client', async () => {
    const { kube } = await withPlugin(await startStubApi(() => secret), [], { command: 'sleep', args: ['600'] });
    const patient = kube.get(secretRef);
    await expect(kube.get(secretRef, { signal: AbortSignal.timeout(50) })).rejects.toThrow('timeout');
    kube.close();
    await expect(patient).rejects.toMatchObject({ code: 'closed' });
  });
});

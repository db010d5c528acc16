import { execFileSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { certificateFor, kubeconfigOf, temporaryFolder } from '../../test/support/stub-api.ts';
import { toolPath } from '../../test/support/tools.ts';
import { describeError } from '../base/error.ts';
import { resolveSettings } from './settings.ts';

const server = 'https://127.0.0.1:1';
const ca = certificateFor('api.test');

function settingsOf(config, choice = {}, files = {}) {
  const folder = temporaryFolder({ '.kube/config': config, ...files });
  return resolveSettings({ ...choice, env: { HOME: folder, ...choice.env } });
}

function errorOf(run) {
  try {
    run();
  } catch (error) {
    expect(error.name).toBe('DavitError');
    return describeError(error);
  }
  expect.unreachable();
}

describe('merging', () => {
  const name = fc.constantFrom('a', 'b');
  const entries = (value) => fc.uniqueArray(fc.record({ name, value }), { selector: (entry) => entry.name });
  const file = fc.record({
    current: fc.constantFrom('', 'a', 'b'),
    clusters: entries(fc.boolean()),
    users: entries(fc.boolean()),
    contexts: entries(fc.record({ cluster: name, user: name, namespace: fc.constantFrom('', 'shop', 'blog') })),
  });
  const complete = {
    current: 'b',
    clusters: ['a', 'b'].map((name) => ({ name, value: true })),
    users: ['a', 'b'].map((name) => ({ name, value: true })),
    contexts: ['a', 'b'].map((name) => ({ name, value: { cluster: name, user: name, namespace: 'last' } })),
  };
  const write = ({ current, clusters, users, contexts }, index) =>
    JSON.stringify({
      'current-context': current,
      clusters: clusters.map(({ name, value }) => ({
        name,
        cluster: { server: `${server}/${name}${index}`, 'tls-server-name': value ? `name${index}` : undefined },
      })),
      users: users.map(({ name, value }) => ({ name, user: value ? { token: name + index } : { tokenFile: name } })),
      contexts: contexts.map(({ name, value }) => ({ name, context: value })),
    });

  test('agrees with kubectl', async () => {
    const kubectl = await toolPath('kubectl');
    const property = fc.property(file, file, fc.constantFrom('', 'a'), (first, second, context) => {
      const texts = [first, second, complete].map(write);
      const folder = temporaryFolder({ '0/config': texts[0], '1/config': texts[1], '2/config': texts[2], empty: '' });
      const paths = ['missing', 'empty', '0/config', '1/config', '0/config', '2/config'].map((it) => join(folder, it));
      const env = { HOME: folder, KUBECONFIG: paths.join(delimiter) + delimiter };
      const args = ['config', 'view', '--minify', '--raw', '-o', 'json', '--context', context];
      const { clusters, users, contexts } = JSON.parse(execFileSync(kubectl, args, { env, encoding: 'utf8' }));
      const { endpoint, login, namespace } = resolveSettings({ env, context });
      expect(endpoint.server.href).toBe(clusters[0].cluster.server);
      expect(endpoint.serverName).toBe(clusters[0].cluster['tls-server-name']);
      expect(namespace).toBe(contexts[0].context.namespace ?? 'default');
      expect(login.token).toBe(users[0].user.token);
      const origin = texts.findIndex((text) => JSON.parse(text).users.some((it) => it.name === users[0].name));
      expect(login.tokenFile).toBe(users[0].user.tokenFile && join(folder, `${origin}`, users[0].user.tokenFile));
    });
    fc.assert(property, { seed: 7, numRuns: 12 });
  });

  test('--kubeconfig replaces KUBECONFIG, and must exist', () => {
    const folder = temporaryFolder({ a: kubeconfigOf({ server: `${server}/a` }), b: kubeconfigOf({ server }) });
    const env = { KUBECONFIG: join(folder, 'b') };
    expect(resolveSettings({ env, kubeconfig: join(folder, 'a') }).endpoint.server.pathname).toBe('/a');
    expect(errorOf(() => resolveSettings({ env, kubeconfig: join(folder, 'c') }))).toBe(
      `cannot read the kubeconfig ${join(folder, 'c')}: no such file or directory`,
    );
  });
});

describe('one kubeconfig', () => {
  const yaml = `apiVersion: v1
kind: Config
preferences: {}
current-context: "1"
clusters:
- name: main
  cluster:
    server: ${server}
    certificate-authority: ../ca.crt
users:
- name: me
  user:
    token: abc
contexts:
- name: "1"
  context: {cluster: main, user: me, namespace: shop}
`;
  test.each([
    ['LF', yaml],
    ['CRLF and a BOM', `\ufeff${yaml.replaceAll('\n', '\r\n')}`],
    ["PowerShell's UTF-16", Buffer.from(`\ufeff${yaml.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ])('reads %s', (_, text) => {
    expect(settingsOf(text, {}, { 'ca.crt': `\ufeff${ca}` })).toMatchObject({
      endpoint: { ca },
      login: { token: 'abc' },
      namespace: 'shop',
    });
  });

  test('flags win, and take what belongs to the overridden value with it', () => {
    const config = kubeconfigOf(
      { server, 'certificate-authority': 'gone', 'tls-server-name': 'old' },
      { tokenFile: 'gone', as: 'ann', 'as-groups': ['old'] },
    );
    const choice = {
      server: `${server}/new`,
      insecureSkipTlsVerify: true,
      token: 't',
      asGroups: ['new'],
      namespace: 'n',
    };
    expect(settingsOf(config, choice)).toMatchObject({
      endpoint: { ca: undefined, serverName: undefined, insecure: true },
      login: { token: 't', tokenFile: undefined },
      impersonation: { user: 'ann', groups: ['new'] },
      namespace: 'n',
    });
  });

  test('flags alone are enough', () => {
    const { endpoint, login } = resolveSettings({ env: { HOME: temporaryFolder() }, server, token: 't' });
    expect([endpoint.server.origin, login.token]).toEqual([server, 't']);
  });

  test('keeps credentials off plain HTTP', () => {
    expect(settingsOf(kubeconfigOf({ server: '127.0.0.1:1' }, { token: 't' })).login).toEqual({});
  });

  test("uses the oidc provider's id-token", () => {
    const user = { 'auth-provider': { name: 'oidc', config: { 'id-token': 'id' } } };
    expect(settingsOf(kubeconfigOf({ server }, user)).login.token).toBe('id');
  });

  test('prefers proxy-url to the environment', () => {
    const env = { HTTPS_PROXY: 'http://127.0.0.1:2' };
    const proxyOf = (cluster) =>
      settingsOf(kubeconfigOf({ server: 'https://api.test', ...cluster }), { env }).endpoint.proxy;
    expect(proxyOf({}).port).toBe('2');
    expect(proxyOf({ 'proxy-url': 'socks5://127.0.0.1:3' }).port).toBe('3');
  });

  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'login', interactiveMode: 'Never' };
  test.each([
    [{ server: '' }, {}, 'cluster "test": it has no server'],
    [{ server: 'ftp://me:hunter2@api.test' }, {}, 'not an http or https address'],
    [{ 'certificate-authority': 'gone.crt' }, {}, 'gone.crt: no such file'],
    [{ 'certificate-authority': 'config' }, {}, 'holds no PEM certificate'],
    [{ 'certificate-authority': 'a', 'certificate-authority-data': btoa(ca) }, {}, 'are both set'],
    [{ 'insecure-skip-tls-verify': true, 'certificate-authority-data': btoa(ca) }, {}, 'are both set'],
    [{ 'insecure-skip-tls-verify': 'false' }, {}, 'must be true or false'],
    [{ 'proxy-url': 'ftp://me:hunter2@proxy.test' }, {}, 'proxy-url is not a proxy address'],
    [{}, { token: ['hunter2'] }, 'user "test": token must be a string'],
    [{}, { token: 'hunter2', username: 'me' }, 'both a token and a password'],
    [{}, { 'client-certificate-data': btoa(ca) }, 'has no client-key'],
    [{}, { 'client-key-data': 'hunter2' }, 'client-key-data is not PEM'],
    [{}, { 'as-groups': ['admins'] }, 'without a user'],
    [{}, { 'auth-provider': { name: 'gcp', config: { 'access-token': 'hunter2' } } }, 'Use an exec plugin'],
    [{}, { exec: { ...exec, apiVersion: 'client.authentication.k8s.io/v1alpha1' } }, 'apiVersion must be'],
    [{}, { exec: { ...exec, interactiveMode: undefined } }, 'interactiveMode must be'],
    [{}, { exec: { ...exec, command: '' } }, 'it has no command'],
  ])('refuses bad entry %#', (cluster, user, message) => {
    const error = errorOf(() => settingsOf(kubeconfigOf({ server, ...cluster }, user)));
    expect(error).toContain(message);
    expect(error).not.toContain('hunter2');
  });

  test.each([
    ['users:\n- name: a\n  user: {token: "hunter2\n', /config:\d+:\d+: /],
    ['hunter2', /expected a map/],
    ['kind: Secret', /holds a Secret, not a Config/],
    ['users: [{name: a}, {name: a}]', /two users are named "a"/],
    ['contexts: [{name: b}, {name: a}]', /selects no cluster\nPick a context with --kube-context: a, b\./],
    ['current-context: c\ncontexts: [{name: b}]', /has no context "c"\nIts contexts are: b\./],
    ['current-context: a\ncontexts: [{name: a, context: {cluster: x}}]', /has no cluster "x"/],
  ])('explains %j', (text, message) => {
    const error = errorOf(() => settingsOf(text));
    expect(error).toMatch(message);
    expect(error).not.toContain('hunter2');
  });

  test('says where it looked when there is none', () => {
    const home = temporaryFolder();
    expect(errorOf(() => resolveSettings({ env: { HOME: home } }))).toContain(`found at ${home}/.kube/config\n`);
  });
});

describe('in a pod', () => {
  function inPod(files, choice = {}) {
    const folder = temporaryFolder({ token: 't', 'ca.crt': ca, namespace: 'pods\n', ...files });
    const env = { HOME: folder, KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '1' };
    return { folder, ...resolveSettings({ env, ...choice }, folder) };
  }

  test('uses the service account', () => {
    const { endpoint, login, namespace, folder } = inPod({});
    expect([endpoint.server.href, endpoint.ca, namespace]).toEqual(['https://[::1]:1/', ca, 'pods']);
    expect(login.tokenFile).toBe(join(folder, 'token'));
  });

  test("never sends the pod's token to another server", () => {
    expect(inPod({ '.kube/config': kubeconfigOf({ server }) }).login.tokenFile).toBeUndefined();
    expect(inPod({}, { server }).login.tokenFile).toBeUndefined();
  });

  test("does not take the pod's cluster for a context that is missing", () => {
    expect(errorOf(() => inPod({}, { context: 'staging' }))).toContain('no context "staging"');
  });
});

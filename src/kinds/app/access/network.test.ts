import { expect, test } from 'vitest';
import { accessFor, entrance, guardingIngress, plainIngress } from '../../../../test/support/access.ts';
import { callerRules } from './network.ts';

const platform = { ingress: { ...guardingIngress, rawPorts: {} } };
const app = (name, owner, manifest = {}, offer = platform) => accessFor({ name, owner, manifest, platform: offer });
const ingress = { parts: [{ namespace: 'ingress', labels: {} }] };
const offering = {
  entrances: [entrance('web', 'private'), entrance('api', 'internal', 'api')],
  provider: [{ name: 'read', entrance: 'api', paths: ['/*'], verbs: ['*'] }],
};
const calling = (providerName, more?) => ({ permission: { provider: [{ appName: 'files', providerName, ...more }] } });

function selects({ matchLabels = {}, matchExpressions = [] }, labels) {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator }) => operator === 'Exists' && key in labels)
  );
}

/** Kubernetes' rule for NetworkPolicies. Each end is the last namespace of its app, unless an index is given. */
function reaches(caller, callee, { run = 'web', port = 8080, from = -1, to = -1, pod = {} } = {}) {
  const [source, target] = [caller.parts.at(from), callee.parts.at(to)];
  const labels = { ...source.labels, 'kubernetes.io/metadata.name': source.namespace };
  const admits = ({ namespaceSelector, podSelector = {} }) =>
    selects(podSelector, pod) &&
    (namespaceSelector ? selects(namespaceSelector, labels) : source.namespace === target.namespace);
  const policies = target.objects.filter(
    ({ kind, spec }) => kind === 'NetworkPolicy' && selects(spec.podSelector, { run }),
  );
  const allows = (rule) =>
    (!rule.from?.length || rule.from.some(admits)) && (!rule.ports || rule.ports.some((one) => one.port === port));
  return policies.length === 0 || policies.some(({ spec }) => spec.ingress.some(allows));
}

test("the ingress reaches an exposed entrance's port, and nothing else", () => {
  const notes = app('notes', 'alice');
  expect(reaches(ingress, notes)).toBe(true);
  expect(reaches(notes, notes, { run: 'database', port: 5432 })).toBe(true);
  expect(reaches(ingress, notes, { port: 9090 })).toBe(false);
  expect(reaches(ingress, notes, { run: 'database' })).toBe(false);
  expect(reaches(ingress, app('notes', 'alice', {}, { ingress: plainIngress }))).toBe(false);
  expect(reaches(app('other', 'alice'), notes)).toBe(false);
  expect(reaches(app('notes', 'bob'), notes)).toBe(false);
  expect(reaches(app('other', 'alice'), app('notes', 'alice', {}, {}))).toBe(false);
});

test("a provider's entrance admits its owner's granted apps", () => {
  const files = app('files', 'alice', offering);
  const api = { run: 'api' };
  expect(reaches(app('notes', 'alice', calling('read')), files, api)).toBe(true);
  expect(reaches(app('notes', 'alice', calling('read')), files)).toBe(false);
  expect(reaches(app('notes', 'alice', calling('write')), files, api)).toBe(false);
  expect(reaches(app('notes', 'bob', calling('read', { namespace: 'files-alice' })), files, api)).toBe(false);
  const shared = app('files', 'root', { ...offering, options: { shared: true } });
  expect(reaches(app('notes', 'bob', calling('read')), shared, api)).toBe(true);
  expect(reaches(app('notes', 'bob'), shared, api)).toBe(false);
});

test("a grant with podSelectors admits only the caller's pods that carry its label", () => {
  const manifest = calling('read', { podSelectors: [{ matchLabels: { run: 'sync' } }] });
  const [files, notes] = [app('files', 'alice', offering), app('notes', 'alice', manifest)];
  const pod = { [callerRules({ permission: { providers: manifest.permission.provider } })[0].label]: 'true' };
  expect(reaches(notes, files, { run: 'api', pod })).toBe(true);
  expect(reaches(notes, files, { run: 'api' })).toBe(false);
  expect(reaches(app('notes', 'bob', manifest), files, { run: 'api', pod })).toBe(false);
  expect(reaches(app('other', 'alice'), files, { run: 'api', pod })).toBe(false);
});

test('a shared app admits the apps of its appRef, or without one those that depend on it', () => {
  const needing = { options: { dependencies: [{ name: 'llm', type: 'application' }] } };
  const scoped = (appRef) => app('llm', 'root', { options: { appScope: { clusterScoped: true, appRef } } });
  expect(reaches(app('chat', 'bob'), scoped(['chat']))).toBe(true);
  expect(reaches(app('spy', 'bob', needing), scoped(['chat']))).toBe(false);
  expect(reaches(app('chat', 'bob', needing), scoped([]))).toBe(true);
  expect(reaches(app('chat', 'bob'), scoped([]))).toBe(false);
  expect(
    reaches(app('chat', 'bob', needing), app('llm', 'root', { options: { appScope: { appRef: ['chat'] } } })),
  ).toBe(false);
});

test("every client of a pair reaches its server, and none another's client", () => {
  const pair = (owner) =>
    app('llm', owner, {
      apiVersion: 'v2',
      spec: { subCharts: [{ name: 'server', shared: true }, { name: 'llm' }] },
      options: { appScope: { clusterScoped: owner === 'root', appRef: ['llm'] } },
    });
  expect(reaches(pair('bob'), pair('root'), { to: 0 })).toBe(true);
  expect(reaches(pair('root'), pair('bob'), { from: 0 })).toBe(true);
  expect(reaches(pair('bob'), pair('root'))).toBe(false);
  expect(reaches(app('other', 'bob'), pair('root'), { to: 0 })).toBe(false);
  expect(pair('bob').parts[0]).toEqual(pair('root').parts[0]);
});

test('an exposed raw port is open to anyone, and only that port', () => {
  const manifest = { ports: [{ name: 'game', host: 'web', port: 7000 }] };
  const stranger = app('other', 'bob');
  expect(reaches(stranger, app('game', 'alice', manifest), { port: 7070 })).toBe(true);
  expect(reaches(stranger, app('game', 'alice', manifest))).toBe(false);
  expect(reaches(stranger, app('game', 'alice', manifest, { ingress: guardingIngress }), { port: 7070 })).toBe(false);
});

test("in an owner's system namespace only the app's own pods are closed", () => {
  const notes = app('notes', 'alice', { spec: { namespace: 'user-space' } });
  expect(reaches(app('other', 'bob'), notes)).toBe(false);
  expect(reaches(app('other', 'bob'), notes, { run: 'neighbour' })).toBe(true);
});

test.for(['../metrics', '/api/../../..', ''])('the provider path %j is refused', (path) => {
  const provider = [{ name: 'read', entrance: 'web', paths: [path], verbs: ['get'] }];
  expect(() => app('files', 'alice', { provider })).toThrow('a path starts with "/"');
});

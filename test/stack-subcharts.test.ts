import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { parseManifest } from '../src/chart/manifest.ts';
import { bookshop, bookshopOrder } from './support/bookshop.ts';
import { chartYaml, under } from './support/chart-builder.ts';
import { davit, helm, kube, succeed, writeChart, writeFolder } from './support/cluster.ts';
import { claim, openProxy, openSession, workload } from './support/releases.ts';
import { failing, jobGate, TestStack } from './support/stacks.ts';

const chart = { path: writeFolder(bookshop) };
const books = (edition, fields = {}) => [
  { name: 'books', chart, subcharts: bookshopOrder, values: { global: { edition } }, ...fields },
];
const parts = ['books-ratings', 'books-reviews', 'books-details', 'books'];
const pages = (edition) => ({
  ratings: `${edition} stars`,
  reviews: `${edition} reviews`,
  details: `${edition} set by the parent`,
  productpage: `${edition} front`,
});

/** The parent and `app` get the password that `db` generates, as a value and as a checksum. */
function vault(dbExtra = '{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}') {
  const shared = '{{ $password := include "password" . }}';
  const copy = (name) => `${shared}
apiVersion: v1
kind: ConfigMap
metadata: {name: ${name}}
data: {text: {{ $password | quote }}, checksum: {{ sha256sum $password | quote }}, note: "{{ .Values.note }}"}`;
  const generator = `{{ define "password" }}{{ $_ := set .Release "password" (.Release.password | default (randAlphaNum 16)) }}{{ .Release.password }}{{ end }}`;
  return {
    path: writeChart({
      'Chart.yaml': chartYaml('demo', { dependencies: ['db', 'app'].map((name) => ({ name, version: '1.0.0' })) }),
      'templates/_password.tpl': generator,
      'templates/copy.yaml': copy('parent'),
      ...under('charts/app', { 'Chart.yaml': chartYaml('app'), 'templates/copy.yaml': copy('app') }),
      ...under('charts/db', {
        'Chart.yaml': chartYaml('db'),
        'templates/secret.yaml': `${shared}\n{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "{{ $password }}"}}`,
        'templates/extra.yaml': dbExtra,
      }),
    }),
  };
}
const vaultMember = (chart, fields = {}) => [
  { name: 'vault', chart, subcharts: [{ name: 'app', dependsOn: ['db'] }], ...fields },
];

async function agreedPassword(stack) {
  const password = atob((await stack.get('Secret', 'db')).data.password);
  expect(await stack.texts()).toEqual({ app: password, parent: password });
  return password;
}

function database(claimName) {
  const set = workload('Deployment', 'db');
  const pod = set.spec.template.spec;
  pod.volumes = [{ name: 'data', persistentVolumeClaim: { claimName } }];
  pod.containers[0].envFrom = [{ secretRef: { name: 'db' } }];
  return [claim(claimName), set].map((object) => JSON.stringify(object)).join('\n---\n');
}

describe.concurrent('an umbrella chart with subcharts', () => {
  it('deploys in the stated order, and is restored whole after a failing gate', async () => {
    const stack = await TestStack.create();
    expect((await stack.apply(books('first'))).steps).toEqual(parts.map((name) => `${name} installed`));
    expect(await stack.texts()).toEqual(pages('first'));

    const { steps, details } = await stack.apply(books('second', { gates: [jobGate('smoke', failing)] }));
    expect(steps).toEqual([
      ...parts.map((name) => `${name} upgraded`),
      'books failed',
      ...parts.toReversed().map((name) => `${name} rolled back`),
    ]);
    expect(await stack.texts()).toEqual(pages('first'));
    expect(details.members[0].subcharts).toEqual([
      { name: 'ratings', releaseName: 'books-ratings', dependsOn: [], phase: 'RolledBack', revision: 3 },
      { name: 'reviews', releaseName: 'books-reviews', dependsOn: ['ratings'], phase: 'RolledBack', revision: 3 },
      { name: 'details', releaseName: 'books-details', dependsOn: ['reviews'], phase: 'RolledBack', revision: 3 },
    ]);
    expect((await stack.apply(books('first'))).steps).toEqual(parts.map((name) => `${name} unchanged`));

    await kube.delete({ apiVersion: 'v1', kind: 'Secret', namespace: stack.namespace, name: 'dev.davit.stack.shop' });
    expect((await stack.remove(books('first'))).steps[0]).toBe('books uninstalled');
    expect(await stack.heads()).toEqual({});
  });

  it('holds the objects that Helm renders for the whole', async () => {
    const stack = await TestStack.create();
    const objectsIn = (text) =>
      parseManifest(text)
        .map(({ object }) => JSON.stringify(object))
        .sort();
    const inNamespace = ['-n', stack.namespace];
    await stack.apply(books('first'));
    const whole = objectsIn(await succeed(helm(['template', 'books', chart.path, ...inNamespace])));
    const stored = await Promise.all(parts.map((name) => succeed(helm(['get', 'manifest', name, ...inNamespace]))));
    expect(whole).toHaveLength(12);
    expect(stored.flatMap(objectsIn).sort()).toEqual(whole);
    const { releases } = JSON.parse(await succeed(davit(['render', '-f', stack.file(books('first')), '-o', 'json'])));
    expect(releases.map(({ name, objects }) => `${name} ${objects.length}`)).toEqual(parts.map((name) => `${name} 3`));
  });

  it('touches only the subchart that changes, and uninstalls one that is turned off', async () => {
    const stack = await TestStack.create();
    await stack.apply(books('first', { values: { adverts: { enabled: true } } }));
    await stack.apply(books('first', { values: { reviews: { page: 'rave' } } }));
    expect(await stack.heads()).toEqual({
      'books-ratings': '1 deployed',
      'books-reviews': '2 deployed',
      'books-adverts': '1 uninstalled',
      'books-details': '1 deployed',
      books: '2 deployed',
    });
  });

  it("splits Helm's release, undoes the split, and joins it again, with the same objects throughout", async () => {
    const stack = await TestStack.create();
    const chart = vault();
    await succeed(helm(['install', 'vault', chart.path, '-n', stack.namespace]));
    const state = async () => {
      const { metadata } = await stack.get('Secret', 'db');
      return {
        uid: metadata.uid,
        password: await agreedPassword(stack),
        owner: metadata.annotations['meta.helm.sh/release-name'],
      };
    };
    const before = await state();
    const plan = await stack.plan(vaultMember(chart));
    expect(plan.releases.flatMap(({ result }) => result.objects.map(({ action }) => action))).toEqual(
      Array(3).fill('change'),
    );
    await stack.apply(vaultMember(chart, { gates: [jobGate('smoke', failing)] }));
    expect(await state()).toEqual(before);
    expect(Object.keys(await stack.heads())).toEqual(['vault']);
    await stack.apply(vaultMember(chart));
    expect(await state()).toEqual({ ...before, owner: 'vault-db' });
    await stack.apply([{ name: 'vault', chart }]);
    expect(await state()).toMatchObject({ uid: before.uid, owner: 'vault' });
  });

  it('keeps generated values in agreement, and writes nothing while nothing changes', async () => {
    const [stack, proxy] = await Promise.all([TestStack.create(), openProxy()]);
    // With a lookup, only comparing renders can tell that nothing has changed.
    const chart = vault(
      '{{ $_ := lookup "v1" "Secret" .Release.Namespace "other" }}{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}',
    );
    const agree = async () => {
      const checksum = createHash('sha256')
        .update(await agreedPassword(stack))
        .digest('hex');
      for (const name of ['app', 'parent']) expect((await stack.get('ConfigMap', name)).data.checksum).toBe(checksum);
    };
    await stack.apply(vaultMember(chart));
    await agree();
    await stack.apply(vaultMember(chart), { kube: (await openSession(proxy.kubeconfig)).kube });
    expect(proxy.writes()).toEqual([]);
    await stack.apply(vaultMember(chart, { values: { app: { note: 'changed' } } }));
    await agree();
    await succeed(helm(['uninstall', 'vault-app', '-n', stack.namespace]));
    await stack.apply(vaultMember(chart, { values: { app: { note: 'changed' } } }));
    await agree();
  });

  it('is not upgraded for a value that it draws from only two', async () => {
    const stack = await TestStack.create();
    const coins =
      '{apiVersion: v1, kind: ConfigMap, metadata: {name: coins}, data: { {{ range until 40 }}c{{ . }}: "{{ randInt 0 2 }}", {{ end }} }}';
    const members = vaultMember(vault(coins));
    for (let run = 0; run < 2; run++) await stack.apply(members);
    expect(Object.values(await stack.heads())).toEqual(Array(3).fill('1 deployed'));
  });

  it('keeps the password of a database that an interrupted rollout has started', async () => {
    const stack = await TestStack.create();
    const members = vaultMember(vault(database('data')));
    const stop = new AbortController();
    await stack.apply(members, {
      signal: stop.signal,
      onProgress: ({ phase }) => phase === 'succeeded' && stop.abort(),
    });
    expect(await stack.heads()).toEqual({ 'vault-db': '1 deployed' });
    const password = atob((await stack.get('Secret', 'db')).data.password);
    expect((await stack.apply(members)).status).toBe('succeeded');
    expect(await agreedPassword(stack)).toBe(password);
    expect((await stack.apply(members)).steps.filter((step) => !step.endsWith('unchanged'))).toEqual([]);
  });

  it("takes over Orkestra's releases by their hashed names, unless their data would be left behind", async () => {
    const stack = await TestStack.create();
    const alone = writeChart({ 'templates/all.yaml': database('old-data') }, { name: '0123456789-db' });
    await succeed(helm(['install', '0123456789-db', alone, '-n', stack.namespace]));
    const hashed = { subchartPrefix: '0123456789' };
    const { error } = await stack.apply(vaultMember(vault(database('new-data')), hashed));
    expect(error.message).toMatch(/subchart db of the member vault failed: .*PersistentVolumeClaim \S+old-data/);
    await stack.apply(vaultMember(vault(database('old-data')), hashed));
    expect(await stack.heads()).toEqual({
      '0123456789-db': '2 deployed',
      '0123456789-app': '1 deployed',
      vault: '1 deployed',
    });
  });
});

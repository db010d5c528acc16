import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { isObject, stringifyJson } from '../../src/base/json.ts';
import { mapLimited } from '../../src/base/limit.ts';
import { filesFromArchive } from '../../src/chart/archive.ts';
import { chartFromFiles } from '../../src/chart/load.ts';
import { parseManifest } from '../../src/chart/manifest.ts';
import { printRendered } from '../../src/chart/print.ts';
import { renderChart } from '../../src/chart/render.ts';
import { compileRegexp } from '../../src/go/regexp.ts';
import { readManifest } from '../../src/kinds/app/manifest/read.ts';
import { offlineNodes } from '../../src/kinds/app/offline.ts';
import { connect } from '../../src/kube/connect.ts';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { anyAdmin } from '../../src/source/catalog/olares-document.ts';
import { createChartStore } from '../../src/source/store.ts';
import { apiVersion } from '../../src/spec/fields.ts';
import { parseResource } from '../../src/spec/resources.ts';
import { davit, davitPath, helm, succeed, writeFolder } from '../support/cluster.ts';
import { startRealServer } from '../support/servers/start.ts';

const corpus = process.env.DAVIT_CORPUS;
if (!corpus) throw new Error('set DAVIT_CORPUS to the folder that holds olares/');

/** Every other app installs. */
const reasons = {
  'needs-gpu': ['acestep15v3', 'comfyui', 'comfyuisharev2', 'cosyvoice', 'gaianetai', 'llamacppllmbasev3'],
  'needs-kubeblocks': ['mariadb', 'minio', 'mongodb', 'mysql'],
  'missing-dependency': ['comfyuiclient', 'difyfusionclient', 'gitlabfusionclient'],
  'middleware-extension': ['immich', 'lobechat'],
  'needs-olares': ['knowledgev3'],
  'needs-old-traefik': ['geth'],
  'kind-not-served': ['gitlabfusion'],
  'app-conflict': ['difyv3'],
};
const refusals = Object.fromEntries(
  Object.entries(reasons).flatMap(([code, names]) => names.map((name) => [name, code])),
);

// Some apps bring webhooks and cluster roles, so they get a control plane of their own.
const directory = join(writeFolder(), 'sandbox');
const options = createServer((_, reply) => reply.end('[{"title": "One", "value": "1"}]'));
const home = 'apps';
let apps;

const resource = (kind, name, spec) => ({ apiVersion, kind, metadata: { name, namespace: home }, spec });
const platform = (more = {}) => resource('Platform', 'default', { domain: 'example.test', admins: ['alice'], ...more });
const fileOf = (resources) =>
  join(writeFolder({ 'apps.yaml': resources.map((one) => JSON.stringify(one)).join('\n---\n') }), 'apps.yaml');

/** A value for each required setting that has no default. */
function answersFor({ settings }) {
  const samples = ['1', 'sample', '8Gi', '64G', 'hf://sample', 'Sample-pass-1234', 'alice@example.test'];
  const byType = { email: 'alice@example.test', url: 'http://127.0.0.1', bool: 'true', password: 'Sample-pass-1234' };
  return Object.fromEntries(
    settings
      .filter((setting) => setting.required && (setting.valueFrom || setting.default === ''))
      .map(({ name, type, options: [first], regex }) => [
        name,
        first?.value ?? byType[type] ?? samples.find((sample) => compileRegexp(regex ?? '').test(sample)),
      ]),
  );
}

beforeAll(async () => {
  await once(options.listen(0, '127.0.0.1'), 'listening');
  const list = `http://127.0.0.1:${options.address().port}/options.json`;
  const archives = readdirSync(join(corpus, 'olares')).filter((name) => name.endsWith('.tgz'));
  apps = archives.map((archive) => {
    const files = filesFromArchive(readFileSync(join(corpus, 'olares', archive))).map(({ name, data }) => ({
      name,
      data:
        name === 'OlaresManifest.yaml' ? Buffer.from(String(data).replace(/(remoteOptions:).*/g, `$1 ${list}`)) : data,
    }));
    const manifest = readManifest(chartFromFiles(files), anyAdmin);
    const path = writeFolder(Object.fromEntries(files.map(({ name, data }) => [name, data])));
    return { name: manifest.name, manifest, spec: { owner: 'alice', chart: { path } } };
  });
});
afterAll(async () => {
  options.close();
  await stopSandbox(directory);
});

test('all 40 apps render for an administrator, with no cluster and no settings', async () => {
  const file = fileOf([platform(), ...apps.map(({ name, spec }) => resource('App', name, spec))]);
  const { releases } = JSON.parse(await succeed(davit(['render', '-f', file, '-o', 'json'], { kubeconfig: '' })));
  const marked = releases
    .flatMap(({ objects }) => objects)
    .flatMap(({ metadata }) => metadata?.labels?.['applications.app.bytetrade.io/raw-app-name'] ?? []);
  expect(apps).toHaveLength(40);
  expect(new Set(marked)).toEqual(new Set(apps.map(({ name }) => name)));
});

/** A values file has only floats, so whole numbers go by `--set`. */
function integersIn(value, path = []) {
  if (typeof value === 'bigint') return [`--set=${path.join('.')}=${value}`];
  return isObject(value) ? Object.entries(value).flatMap(([key, item]) => integersIn(item, [...path, key])) : [];
}

test('Helm renders the same documents from the same values', async () => {
  const references = { namespace: home, charts: createChartStore({ env: {} }), locate: (path) => path };
  references.peers = [{ resource: parseResource(platform()), references }];
  let compared = 0;
  await mapLimited(apps, 2, async ({ name, spec }) => {
    const manager = { apiVersion, kind: 'App', name, namespace: home, via: 'command' };
    const nodes = await offlineNodes({ spec: parseResource(resource('App', name, spec)).spec, references, manager });
    for (const desired of await Promise.all(nodes.map((node) => node.resolve()))) {
      if (desired.chart.metadata.name === 'companion') continue;
      const folder = writeFolder(
        Object.fromEntries(desired.chart.raw.map((file) => [`chart/${file.name}`, file.data])),
      );
      writeFileSync(join(folder, 'values.json'), stringifyJson(desired.values));
      const flags = ['-n', desired.namespace, '-f', 'values.json', ...integersIn(desired.values)];
      const theirs = parseManifest(
        await succeed(helm(['template', desired.name, './chart', ...flags], { cwd: folder })),
      );
      const [ours, again] = [new Date(0), new Date()].map((now) =>
        parseManifest(printRendered(renderChart(desired.chart, { ...desired, now }), {})),
      );
      // A document with a generated password or a time differs from one render to the next.
      const steady = (documents) =>
        documents.map(({ path, text }, index) => (ours[index]?.text === again[index]?.text ? text : path));
      expect(steady(ours), name).toEqual(steady(theirs));
      compared++;
    }
  });
  expect(compared).toBe(apps.reduce((sum, { manifest }) => sum + (manifest.subCharts.length || 1), 0));
});

test('each app installs, or is refused for its reason before anything is written', async ({ onTestFinished }) => {
  const { kubeconfig } = await startSandbox({ directory, davit: davitPath, env: process.env });
  const kube = await connect({ kubeconfig, env: {} });
  onTestFinished(() => kube.close());
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: home } });
  const wanted = new Set(apps.flatMap(({ manifest }) => Object.keys(manifest.middleware)));
  wanted.delete('redis');
  const servers = await mapLimited([...wanted], 2, async (type) => {
    const server = await startRealServer(type, { kube, namespace: home });
    onTestFinished(() => server.stop(), 60_000);
    return [type, server.platform];
  });
  async function apply(chosen) {
    const file = fileOf([
      platform({ middleware: Object.fromEntries(servers) }),
      ...chosen.map(({ name, spec, manifest }) =>
        resource('App', name, { ...spec, env: answersFor(manifest), timeout: '3m' }),
      ),
    ]);
    const { stdout } = await davit(['apply', '-f', file, '-o', 'json'], { kubeconfig });
    return JSON.parse(stdout).resources.filter(({ kind }) => kind === 'App');
  }
  // An App is skipped if one that it needs fails in the same run, and of two in conflict the first to start wins.
  const first = await apply(apps.filter(({ name }) => refusals[name] !== 'app-conflict'));
  const tried = first.filter(({ status }) => status !== 'skipped');
  const outcomes = [...tried, ...(await apply(apps.filter((app) => !tried.some(({ name }) => name === app.name))))];
  const failed = outcomes.filter(({ status }) => status !== 'succeeded');
  expect(outcomes).toHaveLength(40);
  expect(Object.fromEntries(failed.map(({ name, error }) => [name, error?.code]))).toEqual(refusals);

  const { items } = await kube.list({ apiVersion: 'v1', kind: 'Namespace' });
  const placed = new Set(items.map(({ metadata }) => metadata.name.replace(/-(alice|shared|middleware)$/, '')));
  expect(placed).toContain('excalidraw');
  expect(Object.keys(refusals).filter((name) => placed.has(name))).toEqual([]);
});

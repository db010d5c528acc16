import { once } from 'node:events';
import { existsSync, utimesSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  davit,
  eventually,
  kube,
  newNamespace,
  startDavit,
  succeed,
  tenantKubeconfig,
  uniqueName,
  writeChart,
  writeFolder,
} from './support/cluster.ts';
import { installCrds } from './support/controller.ts';

const namespace = await newNamespace('cli');
const name = uniqueName('website');
const chart = writeChart({
  'templates/map.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\n',
  'templates/NOTES.txt': 'Ahoy',
});
const run = (line: string, options = {}) => davit(line.split(' '), options);

beforeAll(() => succeed(run(`install ${name} ${chart} -n ${namespace}`)));

it.concurrent.each([
  ['diff', 'Did you mean plan?'],
  ['list -o jsno', 'Did you mean json?'],
  ['completion zhs', 'Did you mean zsh?'],
  ['sandbox up --dri x', 'Did you mean --dir?)\nSee "davit sandbox up --help".'],
  ['status stak/shop', 'Did you mean stack/shop?'],
  ['list --context davit-sandbx', 'Did you mean davit-sandbox?'],
  ['suspend relase/web', 'Did you mean release/web?'],
  [`status ${name}x -n ${namespace}`, `Did you mean ${name}?`],
  [`uninstall ${name}x -n ${namespace}`, `Did you mean ${name}?`],
  [`upgrade ${name} ${chart}`, `Did you mean ${name} -n ${namespace}?\nPass --install`],
])('suggests what "davit %s" meant', async (line, suggestion) => {
  expect(await run(line)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(suggestion) });
});

it.concurrent('suggests a release to a user who may see one namespace only', async () => {
  const { stderr } = await run(`history ${name.slice(1)}`, { kubeconfig: await tenantKubeconfig(namespace) });
  expect(stderr).toContain(`Did you mean ${name}?`);
});

it.concurrent.each([
  [`get manifest ${name}`, { manifest: expect.stringContaining('kind: ConfigMap') }],
  [`get hooks ${name}`, { hooks: [] }],
  [`get notes ${name}`, { notes: 'Ahoy' }],
  [`get all ${name}`, { name, version: 1, info: { status: 'deployed' } }],
  [`template web ${chart}`, { name: 'web', namespace, objects: [{ kind: 'ConfigMap' }], notes: 'Ahoy' }],
])('prints "davit %s" as JSON', async (line, expected) => {
  expect(JSON.parse(await succeed(run(`${line} -n ${namespace} -o json`)))).toMatchObject(expected);
});

it.concurrent('prints no colour under NO_COLOR', async () => {
  const list = (env) => succeed(run(`list -n ${namespace}`, { env: { FORCE_COLOR: '1', ...env } }));
  expect(await list({})).toContain('\x1b[');
  expect(await list({ NO_COLOR: '1' })).not.toContain('\x1b');
});

it.concurrent('finishes its work when its reader has gone', async () => {
  const other = await newNamespace('cli');
  const { child } = startDavit(['install', 'piped', chart, '-n', other, '--wait']);
  child.stdout.destroy();
  child.stderr.destroy();
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(await succeed(run(`list -q --deployed -n ${other}`))).toBe('piped\n');
});

/** It is tried again, since completion gives up on a slow cluster. */
function expectOffer(line: string, candidate: string): Promise<void> {
  const complete = () => succeed(davit(['complete', 'fish', '--', `davit ${line}`]));
  return eventually(async () => expect(await complete()).toBe(`words\n${candidate}\n`));
}

it.concurrent('completes releases and revisions, by the flags already on the line', async () => {
  await expectOffer(`-n ${namespace} status `, `${name}\trevision 1, deployed`);
  await expectOffer(`rollback --namespace=${namespace} ${name} `, '1\tdeployed');
});

it.concurrent("completes and suggests installed packages, and the controller's resources", async () => {
  const home = await newNamespace('cli');
  const catalog = join(import.meta.dirname, '../examples/catalog');
  await Promise.all([installCrds(), succeed(run(`add cache --catalog ${catalog} -n ${home}`))]);
  const metadata = { name: 'metrics', namespace: home };
  await kube.create({
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Addon',
    metadata,
    spec: { chart: { path: 'x' }, suspend: true },
  });
  await expectOffer(`remove -n ${home} ca`, 'cache\tv1.0.0+1');
  await expectOffer(`resume -n ${home} `, 'addon/metrics');
  await expectOffer(`addon enable -n ${home} `, 'metrics');
  expect((await run(`resume metrcs -n ${home}`)).stderr).toContain('Did you mean metrics?');
  expect((await run(`remove cahce -n ${home}`)).stderr).toContain('Did you mean cache?');
});

it.concurrent('gives up completing, quietly, on a cluster that does not answer', async ({ onTestFinished }) => {
  const silent = createServer((socket) => socket.on('error', () => {}).resume());
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void silent.close());
  const server = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  const result = await davit(['complete', 'bash', '--', `davit --kube-apiserver ${server} status `, '']);
  expect(result).toEqual({ code: 0, stdout: 'words\n', stderr: '' });
});

it.concurrent("a new build removes the code caches of old ones, but for the newest and today's", async () => {
  const old = [1, 2, 3, 4, 5].map((digit) => `${String(digit).repeat(16)}-v20.19.0-x64`);
  const after = async (ageInHours: number): Promise<string[]> => {
    const cache = writeFolder(Object.fromEntries([...old, 'other'].map((name) => [`code/${name}/list`, ''])));
    for (const [index, name] of [...old, 'other'].entries()) {
      const seconds = Date.now() / 1000 - (ageInHours + index) * 3600;
      utimesSync(join(cache, 'code', name), seconds, seconds);
    }
    await succeed(run('version', { env: { DAVIT_CACHE_DIR: cache } }));
    return [...old, 'other'].filter((name) => existsSync(join(cache, 'code', name)));
  };
  expect(await Promise.all([after(1), after(48)])).toEqual([
    [...old, 'other'],
    [...old.slice(0, 3), 'other'],
  ]);
});

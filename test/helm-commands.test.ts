import { describe, expect, it } from 'vitest';
import { testRelease } from '../src/release/chart-tests.ts';
import { readRevision } from '../src/release/inspect/revisions.ts';
import {
  davit,
  helm,
  kube,
  type RunOptions,
  succeed,
  tenantKubeconfig,
  uniqueName,
  writeFolder,
} from './support/cluster.ts';
import {
  chartFiles,
  claim,
  configMap,
  deployment,
  hook,
  job,
  newRelease,
  secret,
  type Template,
  type TestRelease,
} from './support/releases.ts';

const folderOf = (templates: Template[], files = {}) => writeFolder(chartFiles(templates, files));
const plain = folderOf([configMap('{{ .Release.Name }}')]);

function commandsIn({ namespace }: TestRelease, options?: RunOptions) {
  return (line: string, tool = davit) => tool(['-n', namespace, ...line.split(' ')], options);
}

describe.concurrent('values of an upgrade', () => {
  const template = configMap('{{ .Release.Name }}', { values: '{{ toJson .Values | b64enc }}' });
  const next = folderOf([template], { 'values.yaml': 'tag: new\nadded: 1\nmap: {x: new, z: 3}\n' });
  const given = '--set map.y=null,map.w=4,gone=null,absent=null,list={b}';

  it.each([
    '',
    ' --set a=2',
    ' --reset-values --reuse-values',
    ` --reuse-values ${given}`,
    ` --reset-then-reuse-values ${given}`,
  ])('are the same as under Helm with the flags "%s"', async (flags) => {
    const outcomes = [davit, helm].map(async (tool) => {
      const release = await newRelease();
      const files = { 'values.yaml': 'tag: old\ndropped: 1\nmap: {x: old}\n' };
      await release.deploy([template], { files, values: { a: 1, gone: 'soon', list: ['a'], map: { y: 2 } } });
      await succeed(commandsIn(release)(`upgrade demo ${next}${flags}`, tool));
      const { version, config, manifest, chart } = (await readRevision(kube, release)).record;
      return { version, config, manifest, defaults: chart.values };
    });
    const [ours, helms] = await Promise.all(outcomes);
    expect(ours).toEqual(helms);
  });
});

it.concurrent('waits only when asked, and undoes a failure only when asked', async () => {
  const release = await newRelease();
  const run = commandsIn(release);
  const slow = folderOf([deployment('web', { script: { 'never-ready': 'true' } })]);
  const failed = await run(`install --atomic=true demo ${slow} --timeout 0m1s`);
  expect(failed).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('Error: INSTALLATION FAILED: timed out'),
  });
  expect(await release.history()).toEqual([]);
  expect(await succeed(run(`upgrade -i --wait=false demo ${slow}`))).toMatch(/^Release "demo" does not exist/);
  await succeed(run(`upgrade demo ${plain} --wait=legacy`));
  expect((await run(`upgrade --rollback-on-failure demo ${slow} --timeout 1s`)).stderr).toContain(
    'rolled back to revision 2',
  );
  expect(await release.history()).toEqual(['1 superseded', '2 superseded', '3 failed', '4 deployed']);
});

it.concurrent('writes nothing in a dry run', async () => {
  const release = await newRelease();
  const run = commandsIn(release);
  await release.deploy([configMap('a')]);
  await release.deploy([configMap('b')]);
  const invalid = folderOf([configMap('Not_A_Name')]);
  const [client, server, rollback, uninstall, offline] = await Promise.all([
    run(`upgrade --dry-run demo ${invalid}`),
    run(`upgrade --dry-run=server demo ${invalid}`),
    run('rollback --dry-run demo'),
    run('uninstall --dry-run demo'),
    davit(['install', '-g', '.', '--dry-run=client', '-o', 'json'], { cwd: plain, kubeconfig: `${plain}/none` }),
  ]);
  expect(client.stdout).toMatch(/REVISION: 3\nDESCRIPTION: Dry run complete\n[^]*Not_A_Name/);
  expect(server).toMatchObject({ code: 1, stderr: expect.stringContaining('Not_A_Name') });
  expect(rollback.stdout).toContain(`+ create ConfigMap ${release.namespace}/a`);
  expect(uninstall.stdout).toContain(`- delete ConfigMap ${release.namespace}/b`);
  expect(JSON.parse(offline.stdout).name).toMatch(/^chart-\d{10}$/);
  expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
});

it.concurrent('lists the data that an uninstall keeps, and deletes it on request', async () => {
  const release = await newRelease();
  const run = commandsIn(release);
  await release.deploy([claim('data')]);
  expect(await succeed(run('uninstall demo absent --ignore-not-found --cascade foreground'))).toMatch(
    /^Kept:\n {2}PersistentVolumeClaim \S+\/data[^]*release "demo" uninstalled\nrelease "absent" uninstalled\n$/,
  );
  await release.deploy([claim('data')]);
  expect(await run('un demo absent --delete-data --wait')).toMatchObject({
    code: 1,
    stdout: 'release "demo" uninstalled\n',
  });
  expect(await release.live(claim('data'))).toBeUndefined();
});

it.concurrent('serves a user of one namespace who may not watch', async () => {
  const release = await newRelease();
  const verbs = ['get', 'list', 'create', 'update', 'patch', 'delete'];
  const kubeconfig = await tenantKubeconfig(release.namespace, [
    { apiGroups: ['', 'apps', 'batch'], resources: ['*'], verbs },
  ]);
  const run = (line: string) => succeed(davit(line.split(' '), { kubeconfig, env: { HELM_MAX_HISTORY: '2' } }));
  const chart = folderOf([deployment('web'), hook(job('check'), 'test')]);
  await run(`install demo ${chart} --wait --create-namespace`);
  await run(`upgrade demo ${chart} --atomic --description second`);
  await run('rollback demo --wait');
  const outputs = await Promise.all(['list', 'status demo', 'history demo', 'get all demo', 'test demo'].map(run));
  for (const output of outputs) expect(output).toContain('deployed');
  expect(outputs[2]).toMatch(/^REVISION.*\n2 .*second *\n3 .*Rollback to 1\n$/);
  await run('uninstall demo --wait');
  expect(await release.history()).toEqual([]);
});

it.concurrent('runs the chosen tests until one fails, and records the results', async () => {
  const release = await newRelease();
  const test = (name: string, script = {}) =>
    hook(job(name, { script }), 'test', { policy: 'hook-succeeded,hook-failed' });
  await release.deploy([test('a', { log: 'all well' }), test('b', { 'exit-code': '1' }), test('c')]);
  const { tests, logs, failure } = await testRelease(release.session, release, { logs: true });
  expect(tests.map(({ phase }) => phase)).toEqual(['Succeeded', 'Failed', 'NotRun']);
  expect(logs[0]?.text).toContain('all well');
  expect(failure?.code).toBe('hook-failed');
  const run = commandsIn(release);
  expect(await succeed(run('test demo --filter name=b,name=c --filter !name=b'))).toContain('TEST SUITE:     c');
  const recorded = JSON.parse(await succeed(run('status demo -o json', helm)));
  expect(recorded.hooks).toMatchObject(['Succeeded', 'Failed', 'Succeeded'].map((phase) => ({ last_run: { phase } })));
});

it.concurrent('prints secret values through get alone, and no control character', async () => {
  const release = await newRelease();
  const run = commandsIn(release);
  const [given, lookedUp, inChart] = ['given', 'found', 'literal'].map(uniqueName) as [string, string, string];
  await kube.create({
    ...secret('other', { key: lookedUp }),
    metadata: { name: 'other', namespace: release.namespace },
  });
  const shown =
    '{{ .Values.word }} {{ (lookup `v1` `Secret` .Release.Namespace `other`) | dig `data` `key` `` | b64dec }}';
  const chart = folderOf(
    [
      secret('own', { word: '{{ .Values.word }}', inChart, pin: 'q7z' }),
      configMap('settings'),
      hook(secret('early', { word: '{{ .Values.word }}' }), 'pre-install'),
      hook(job('check', { script: { log: `${inChart} \x1b[2J`, 'exit-code': '1' } }), 'test'),
    ],
    { 'templates/NOTES.txt': `${shown} \x1b[2J \x9b` },
  );
  const install = `demo ${chart} --set word=${given} --description ${given}`;
  const results = [
    ...(await Promise.all([
      run(`install ${install} --dry-run --debug`),
      run(`install ${install} --dry-run=server -o yaml`),
    ])),
    await run(`install ${install} -o json`),
    ...(await Promise.all(['status demo', 'status demo -o json', 'history demo'].map((line) => run(line)))),
    await run('test demo --logs'),
    await run(`upgrade ${install} --dry-run --hide-secret`),
  ];
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0, 0, 1, 0]);
  const files = JSON.parse(results[2]?.stdout ?? '').chart.templates.map(({ data }: { data: string }) => atob(data));
  for (const { stdout, stderr } of results) {
    expect(stdout).toContain('***');
    for (const value of [given, lookedUp, inChart, 'q7z', '\x1b', '\x9b']) {
      expect(stdout + stderr).not.toContain(value);
      if (value.length > 3) expect(stdout + files).not.toMatch(new RegExp(`${value}|${btoa(value).slice(0, -4)}`));
    }
  }
  expect(results[3]?.stderr).toContain(`davit get notes demo -n ${release.namespace}`);
  expect(results[7]?.stdout).toContain('# HIDDEN: The Secret output has been suppressed');
  expect(await succeed(run('get notes demo'))).toBe(`NOTES:\n${given} ${lookedUp} \\x1b[2J \\x9b\n`);
});

it.concurrent.each([
  ['instal', 'Did you mean install?'],
  ['help upgrde', 'Did you mean upgrade?'],
  ['repo add', 'Use "helm repo"'],
  ['get value web', 'Did you mean values?'],
  ['upgrade web . --atomik=true', 'Did you mean --atomic?'],
  ['upgrade web . --force', 'does not support --force\n.*--recreate'],
  ['rollback web --server-side false', 'does not support --server-side=false'],
  ['install web . --wait=soon', 'Allowed choices are watcher, legacy, hookOnly'],
  ['install .', 'give a name and a chart'],
  ['status absent', 'release: not found'],
  ['list -f (', '--filter \\(: error parsing regexp'],
])('refuses %s', async (line, message) => {
  const { code, stdout, stderr } = await davit(line.split(' '));
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(new RegExp(`^Error: [^]*${message}`));
  expect(stderr).not.toMatch(/^ +at /m);
});

it.concurrent('refuses a storage driver other than Secrets', async () => {
  expect((await davit(['list'], { env: { HELM_DRIVER: 'configmap' } })).stderr).toMatch(
    /^Error: HELM_DRIVER=configmap/,
  );
});

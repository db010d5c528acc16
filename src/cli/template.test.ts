import { spawnSync } from 'node:child_process';
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { builtCommand } from '../../scripts/conformance/corpus.ts';
import { chartYaml, under } from '../../test/support/chart-builder.ts';
import { runIsolated, writeFiles } from '../../test/support/helm-oracle.ts';
import { toolPath } from '../../test/support/tools.ts';

const hook = (event) => `kind: Pod\nmetadata: {annotations: {helm.sh/hook: ${event}}}\n`;
const served = { '/values.yaml': 'remote: 1', '/schema.json': '{"required": ["host"]}' };
const requests = [];
const server = createServer((request, response) => {
  requests.push(request.url);
  response.end(served[request.url]);
});
let home;
let origin;

beforeAll(async () => {
  home = await mkdtemp(join(tmpdir(), 'davit-'));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  origin = `http://127.0.0.1:${server.address().port}`;
  await writeFiles(home, {
    'a.yaml': 'map: {a: 1, b: 1}',
    'b,c.yaml': 'map: {b: 2}\nbig: 1000000',
    'app.conf': 'line\n',
    kubeconfig:
      'current-context: a\ncontexts: [{name: a, context: {namespace: shop, cluster: a}}]\nclusters: [{name: a, cluster: {server: "http://127.0.0.1:1"}}]',
    'broken/Chart.yaml': chartYaml('broken'),
    'broken/templates/a.yaml': 'password: hunter2: x',
    'remote/Chart.yaml': chartYaml('remote'),
    'remote/values.schema.json': JSON.stringify({ $ref: `${origin}/schema.json` }),
    ...under('web', {
      'Chart.yaml': chartYaml('web'),
      'crds/a.yaml': Buffer.from('# caf\xe9\nkind: CustomResourceDefinition\n', 'latin1'),
      'templates/a.yaml': `kind: Service\n---\n${hook('pre-install')}---\nkind: Secret\n`,
      'templates/facts.yaml':
        '# {{ quote .Values }} {{ .Release }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "x/v1" }}\n',
      'templates/tests/a.yaml': hook('test'),
      'charts/db/Chart.yaml': chartYaml('db'),
      'charts/db/templates/a.yaml': 'kind: Namespace\n',
    }),
  });
});

afterAll(async () => {
  server.close();
  await rm(home, { recursive: true });
});

const run = (program, words) => runIsolated(program, words, home, 'latin1');
const davit = (line) => run(process.execPath, [builtCommand, 'template', ...line.split(' ')]);
const helm = async (line) => run(await toolPath('helm'), ['template', ...line.split(' ')]);

test.each([
  '--dry-run web --include-crds --skip-tests=true --no-hooks=false --create-namespace --wait=legacy --timeout 1m',
  'shop ./web -n prod --no-hooks --is-upgrade --kube-version v1.29.1-eks -a y/v1,x/v1',
  'web --name-template {{"A"|lower}} --kubeconfig kubeconfig',
  'web -s templates/tests/* --show-only templates/a.yaml -s charts/*/templates/a.yaml',
  'web --set-literal map.a=x,y --set map.a=1,n=1000000 --set-string s=1 --set-file f=app.conf --set-json j=[1] -f a.yaml,"b,c.yaml"',
  'web -f ORIGIN/values.yaml',
])('prints what Helm prints for: %s', async (words) => {
  const line = words.replace('ORIGIN', origin);
  const [ours, theirs] = await Promise.all([davit(line), helm(line)]);
  expect(theirs.error).toBeUndefined();
  expect(ours).toEqual(theirs);
});

test('reads values from standard input', () => {
  const options = { cwd: home, env: { HOME: home }, input: 'piped: yes' };
  const { stdout } = spawnSync(process.execPath, [builtCommand, 'template', 'web', '-f', '-'], options);
  expect(stdout.toString()).toContain('piped:true');
});

test('writes the files that Helm writes, and the same again on a second run', async () => {
  const written = async (program) => {
    const { output } = await program('shop web --output-dir out --release-name --include-crds');
    const names = (await readdir(join(home, 'out'), { recursive: true }))
      .filter((name) => name.endsWith('.yaml'))
      .sort();
    return [output, names, await Promise.all(names.map((name) => readFile(join(home, 'out', name), 'latin1')))];
  };
  const expected = await written(helm);
  await rm(join(home, 'out'), { recursive: true });
  expect(await written(davit)).toEqual(expected);
  expect(await written(davit)).toEqual(expected);
});

test.each([
  ['web --post-renderer x', /does not support --post-renderer/],
  ['web --dry-run=server', /does not support --dry-run=server/],
  ['web -s templates/absent.yaml', /could not find template templates\/absent.yaml/],
  ['web -f absent.yaml', /cannot read the file absent.yaml/],
  ['shop web --name-template x', /a name or --name-template, not both/],
])('refuses: %s', async (line, message) => {
  expect(await davit(line)).toEqual({ output: '', error: expect.stringMatching(message) });
});

test('prints invalid YAML only with --debug', async () => {
  const [plain, debugged] = await Promise.all([davit('broken'), davit('broken --debug')]);
  expect(plain.output + plain.error).not.toContain('hunter2');
  expect(debugged).toEqual({ output: expect.stringContaining('password: hunter2: x'), error: plain.error });
});

test("fetches a schema's URL only with the flag", async () => {
  expect((await davit('remote')).error).toMatch(/--allow-remote-schemas/);
  expect(requests).not.toContain('/schema.json');
  expect((await davit('remote --allow-remote-schemas')).error).toMatch(/host is missing/);
});

import { randomBytes } from 'node:crypto';
import { beforeAll, describe, expect, it } from 'vitest';
import { mapLimited } from '../src/base/limit.ts';
import type { KubeObject } from '../src/kube/types.ts';
import { recordRef } from '../src/release/records/secret.ts';
import { chartYaml } from './support/chart-builder.ts';
import { davit, helm, helm3, kube, newNamespace, succeed, uniqueName, writeFolder } from './support/cluster.ts';
import { chartFiles, configMap, deployment, hook, newRelease, openProxy } from './support/releases.ts';

const env = { TZ: 'Asia/Kolkata' };
const team = uniqueName('team');
const metadata = {
  appVersion: '2.1',
  annotations: { b: '1', a: '<2>' },
  dependencies: [{ name: 'sub', version: '1.0.0' }],
};
const chart = writeFolder(
  chartFiles(
    [
      configMap('{{ .Release.Name }}', { values: '{{ toJson .Values | b64enc }}' }),
      hook(configMap('{{ .Release.Name }}-before'), 'pre-install', { weight: 2 }),
      hook(configMap('{{ .Release.Name }}-test'), 'test'),
    ],
    {
      'Chart.yaml': chartYaml('demo', metadata),
      'values.yaml': 'size: 1000000\nimage: {tag: a, pull: never}\n',
      'templates/NOTES.txt': 'Size {{ .Values.size }}\r\n\n',
      'charts/sub/Chart.yaml': chartYaml('sub'),
      'charts/sub/values.yaml': 'port: 80\n',
    },
  ),
);

let namespace: string;
const run = (tool: typeof helm, line: string) => succeed(tool([...line.split(' '), '-n', namespace], { env }));

beforeAll(async () => {
  namespace = await newNamespace();
  const writers = { three: helm3, four: helm, ours: davit };
  await Promise.all(
    Object.entries(writers).map(async ([name, tool]) => {
      await run(tool, `install ${name} ${chart} --labels team=${team},old=yes`);
      await run(tool, `upgrade ${name} ${chart} --set image.tag=b&c,image.pull=null --labels old=null`);
      await run(tool, `test ${name}`);
    }),
  );
  await run(davit, `install gone ${chart}`);
  await run(davit, 'uninstall gone --keep-history');
});

const withoutResources = (text: string) => text.replace(/^RESOURCES:\n[^]*?\n\n\n/m, '');

describe.concurrent('prints what Helm prints', () => {
  it.each([
    'list',
    'list -o json --time-format 2006-01-02T15:04Z07',
    'list -o yaml --deployed --failed',
    'list --no-headers -r --offset 1 -m 2',
    'list -q -f ^(ours|f.*)$',
    'list -qo json --uninstalled',
    'list --pending',
    'list --superseded -l old=yes',
    'list -o json -l old=yes',
    'history three',
    'history ours -o json --max 1',
    'history gone -o yaml',
    'get all three',
    'get all ours --revision 1',
    'get all four --template {{.Release.Name}}/{{.Release.Version}}/{{.Release.Chart.Metadata.AppVersion}}/{{.Release.Config.image.tag}}/{{.Release.Info.LastDeployed.Unix}}',
    'get values ours',
    'get values four -a -o json',
    'get values three --revision 1 -o yaml',
    'get manifest ours',
    'get hooks three',
    'get notes ours',
    'get metadata three',
    'get metadata ours -o yaml',
    'status ours',
  ])('%s', async (line) => {
    const [ours, helms] = await Promise.all([run(davit, line), run(helm, line)]);
    expect(withoutResources(ours)).toBe(withoutResources(helms));
  });

  it.each(['status three', 'status ours', 'get metadata four'])('%s -o json', async (line) => {
    const [ours, helms] = await Promise.all([davit, helm].map((tool) => run(tool, `${line} -o json`).then(JSON.parse)));
    expect(ours).toEqual(helms);
  });

  it('install --dry-run', async () => {
    const [ours, helms] = await Promise.all(
      [davit, helm].map(async (tool) =>
        (await run(tool, `install --dry-run web ${chart} --debug --set a=1`)).replace(/^LAST DEPLOYED.*/m, ''),
      ),
    );
    expect(ours).toBe(helms);
  });

  it('upgrade -o json, but for times', async () => {
    const withoutTimes = (key: string, value: unknown) => (/modtime|last_deployed/.test(key) ? undefined : value);
    const line = `upgrade ours ${chart} --dry-run=server -o json`;
    const [ours, helms] = await Promise.all(
      [davit, helm].map(async (tool) => JSON.parse(await run(tool, line), withoutTimes)),
    );
    expect(ours).toEqual(helms);
  });
});

it.concurrent('lists by date and across namespaces', async () => {
  const rows = JSON.parse(
    await run(davit, `list -A -l team=${team} --date --reverse -o json --time-format 2006-01-02T15:04:05.000Z07:00`),
  );
  const times = rows.map(({ updated }: { updated: string }) => Date.parse(updated));
  expect(times).toHaveLength(3);
  expect(times).toEqual(times.toSorted((a: number, b: number) => b - a));
});

it.concurrent('lists many releases without reading their old records', async () => {
  const release = await newRelease();
  await release.deploy([configMap('a')]);
  const { namespace } = release;
  const model = (await kube.get(recordRef({ name: 'demo', namespace, version: 1 }))) as KubeObject;
  const names = Array.from({ length: 40 }, (_, index) => `copy-${index + 10}`);
  const copies = names.flatMap((name) => [1, 2].map((version) => ({ name, namespace, version })));
  await mapLimited(copies, 8, (copy) => {
    // The first release was stopped between superseding one revision and making the next.
    const status = copy.version === 1 || copy.name === names[0] ? 'superseded' : 'deployed';
    const labels = { owner: 'helm', name: copy.name, version: String(copy.version), status };
    return kube.create({ ...model, metadata: { name: recordRef(copy).name, namespace, labels } });
  });
  const proxy = await openProxy();
  const list = await succeed(
    davit(['list', '-n', namespace, '-f', 'copy', '-o', 'json'], { kubeconfig: proxy.kubeconfig }),
  );
  expect(JSON.parse(list)).toMatchObject(names.map((name) => ({ name, revision: '2', chart: 'demo-1.0.0' })));
  expect(proxy.requests.map(({ path, query }) => query.get('labelSelector') ?? path.split('/').at(-1))).toEqual([
    'owner=helm',
    'owner=helm,status!=superseded',
    'sh.helm.release.v1.copy-10.v2',
  ]);
});

it.concurrent('says which objects are unready or missing', async () => {
  const release = await newRelease();
  const web = deployment('web');
  await release.deploy([web, configMap('lost')], { wait: true });
  await kube.delete({ apiVersion: 'v1', kind: 'ConfigMap', namespace: release.namespace, name: 'lost' });
  const status = await succeed(davit(['status', 'demo', '-n', release.namespace]));
  expect(status).toMatch(/==> v1\/ConfigMap\nNAME +STATE +AGE\nlost +missing\n/);
  expect(status).toMatch(/==> v1\/Deployment\n.*\nweb +ready +\d+s\n\n==> v1\/Pod\(related\)\n.*\nweb-\S+ +ready/);
});

it.concurrent('reads a split record, and lists the others beside a corrupt one', async () => {
  const release = await newRelease();
  const files = { 'big.bin': randomBytes(900_000) };
  await release.deploy([configMap('a')], { files, values: { kept: 'whole' } });
  const labels = { owner: 'helm', name: 'broken', version: '1', status: 'deployed' };
  const record = { name: 'sh.helm.release.v1.broken.v1', namespace: release.namespace, labels };
  await kube.create({ apiVersion: 'v1', kind: 'Secret', metadata: record, stringData: { release: 'nonsense' } });
  const [list, values, history, status] = await Promise.all(
    ['list -o json', 'get values demo', 'history broken', 'status broken'].map((line) =>
      davit(['-n', release.namespace, ...line.split(' ')]),
    ),
  );
  expect(JSON.parse(list?.stdout ?? '')).toMatchObject([{ name: 'broken', chart: 'MISSING' }, { chart: 'demo-1.0.0' }]);
  expect(list).toMatchObject({ code: 0, stderr: expect.stringContaining(record.name) });
  expect(values?.stdout).toBe('USER-SUPPLIED VALUES:\nkept: whole\n');
  expect(history?.stdout).toContain('does not hold a Helm release record');
  expect(status).toMatchObject({ code: 1, stderr: expect.stringContaining('Restore it from a backup') });
});

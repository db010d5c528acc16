import { describe, expect, it } from 'vitest';
import { chartYaml } from './support/chart-builder.ts';
import { helm, helm3, kube, succeed, writeFolder } from './support/cluster.ts';
import { withPod } from './support/live-objects.ts';
import { chartFiles, configMap, deployment, job, newRelease } from './support/releases.ts';

const byHelm = (tool, release, verb, templates, ...flags) =>
  succeed(tool([verb, release.name, writeFolder(chartFiles(templates)), '-n', release.namespace, ...flags]));
const containerOf = async (release) => (await release.live(deployment('web'))).spec.template.spec.containers[0];
const generationOf = async (release) => (await release.live(deployment('web'))).metadata.generation;

describe.concurrent('a release that Helm installed', () => {
  const generated = `{{ if .Release.IsUpgrade }}{{ required "name the old password" .Values.password }}{{ end }}
apiVersion: v1
kind: Secret
metadata: { name: db }
stringData:
  password: "{{ randAlphaNum 16 }}"
  note: |
    Helm 3 and 4 end this differently.

`;

  it.for([
    ['3', helm3],
    ['4', helm],
  ])('under Helm %s stands as it is, is upgraded, and is handed back', async ([, tool]) => {
    const release = await newRelease();
    const chart = (n, data) => [deployment('web', { image: `app:${n}`, spec: { replicas: 1 } }), configMap('a', data)];
    await byHelm(tool, release, 'install', [...chart(1, { a: '1', b: '1' }), generated]);
    expect(await release.deploy([...chart(1, { a: '1', b: '1' }), generated])).toMatchObject({
      action: 'none',
      revision: 1,
    });

    await release.deploy(chart(1, { a: '2' }));
    expect([await generationOf(release), (await release.live(configMap('a'))).data]).toEqual([1, { a: '2' }]);
    await byHelm(helm, release, 'upgrade', chart(2, { c: '3' }), '--server-side=true');
    expect((await release.live(configMap('a'))).data).toEqual({ c: '3' });
    await succeed(helm(['rollback', release.name, '2', '-n', release.namespace]));
    expect((await containerOf(release)).image).toBe('app:1');
  });

  it('is upgraded if its chart was edited under the same version', async () => {
    const release = await newRelease();
    await byHelm(helm, release, 'install', [configMap('a', { n: '1' })]);
    expect(await release.deploy([configMap('a', { n: '2' })])).toMatchObject({ action: 'upgrade', revision: 2 });
  });

  it('leaves no field with another program that has Helm built in', async () => {
    const release = await newRelease();
    const annotations = {
      'meta.helm.sh/release-name': release.name,
      'meta.helm.sh/release-namespace': release.namespace,
    };
    const metadata = {
      name: 'a',
      namespace: release.namespace,
      annotations,
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    };
    await kube.create({ ...configMap('a', { n: '1' }), metadata }, { fieldManager: 'terraform-provider-helm' });
    await release.deploy([configMap('a', { n: '1' })]);
    await byHelm(helm, release, 'upgrade', [configMap('a', { n: '2' })]);
    expect((await release.live(configMap('a'))).data).toEqual({ n: '2' });
  });
});

describe.concurrent('a variable that is listed twice', () => {
  const env = (...values) => values.map((value) => ({ name: 'A', value }));
  const web = (...values) => withPod(deployment('web'), {}, { env: env(...values) });

  it('has its last value, with a warning, and the other once that copy goes', async () => {
    const release = await newRelease();
    expect((await release.deploy([web('1', '2')])).warnings).toEqual([
      expect.stringContaining('sets the variable A twice'),
    ]);
    expect((await containerOf(release)).env).toEqual(env('2'));
    await release.deploy([web('1')]);
    expect((await containerOf(release)).env).toEqual(env('1'));
  });

  it('restarts no pod and reruns no Job after Helm 3', async () => {
    const release = await newRelease();
    const chart = [web('1', '2'), withPod(job('migrate'), {}, { env: env('1', '2') })];
    await byHelm(helm3, release, 'install', chart);
    expect((await release.deploy([...chart, configMap('more')])).objects).toMatchObject([{ change: 'created' }]);
    expect(await generationOf(release)).toBe(1);
    await release.deploy([web('1')]);
    expect((await containerOf(release)).env).toEqual(env('1'));
  });
});

it("takes a subchart's default out of the live object when the parent sets it to null", async () => {
  const release = await newRelease();
  const template = JSON.stringify(withPod(deployment('web'), {}, { resources: 'RESOURCES' }));
  const files = {
    'charts/sub/Chart.yaml': chartYaml('sub'),
    'charts/sub/values.yaml': 'resources: { limits: { cpu: 1, memory: 1Gi } }',
    'charts/sub/templates/web.yaml': template.replace('"RESOURCES"', ' {{ toJson .Values.resources }} '),
  };
  await release.deploy([], { files });
  expect((await containerOf(release)).resources).toEqual({ limits: { cpu: '1', memory: '1Gi' } });
  await release.deploy([], { files: { ...files, 'values.yaml': 'sub: { resources: { limits: { cpu: null } } }' } });
  expect((await containerOf(release)).resources).toEqual({ limits: { memory: '1Gi' } });
});

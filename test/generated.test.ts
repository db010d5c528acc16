import { describe, expect, it } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { planDeploy } from '../src/release/plan.ts';
import { eventually, helm, kube, succeed, tenantKubeconfig, uniqueName, writeFolder } from './support/cluster.ts';
import { changesOf, patchAs } from './support/live-objects.ts';
import {
  chartFiles,
  configMap,
  newRelease,
  openProxy,
  openSession,
  secret,
  widgetDefinition,
} from './support/releases.ts';

const secretWith = (value) =>
  `{ apiVersion: v1, kind: Secret, metadata: { name: db }, data: { password: "{{ ${value} }}" } }`;
const mapWith = (value) =>
  `{ apiVersion: v1, kind: ConfigMap, metadata: { name: out }, data: { value: "{{ ${value} }}" } }`;
const unguarded = secretWith('randAlphaNum 16 | b64enc');
const guarded = secretWith(
  'dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "db")',
);
const passwordOf = async (release) => (await release.live(secret('db', {}))).data.password;
const outputOf = async (release) => (await release.live(configMap('out'))).data.value;

describe.concurrent('a generated password', () => {
  it.for([
    ['without', unguarded],
    ['with', guarded],
  ])('%s a lookup causes no write, and is repaired as it was', async ([, template]) => {
    const proxy = await openProxy();
    const release = await newRelease(await openSession(proxy.kubeconfig));
    const chart = [template, mapWith('now | unixEpoch }} {{ .Release.Revision }} {{ .Release.IsUpgrade')];
    await release.deploy(chart);
    const password = await passwordOf(release);
    proxy.requests.length = 0;
    for (let run = 0; run < 20; run++) await release.deploy(chart);
    expect(proxy.writes()).toEqual([]);

    await kube.delete(refOf(await release.live(secret('db', {}))));
    expect(await release.deploy(chart)).toMatchObject({ action: 'repair', revision: 1 });
    expect(await passwordOf(release)).toBe(password);
    const { warnings } = await planDeploy(release.session, release.desired([template]));
    expect(warnings).toEqual(
      template === guarded ? [] : [expect.stringMatching(/generates password in Secret \S+ anew/)],
    );
  });
});

describe.concurrent('a new revision', () => {
  it('follows a looked-up value that the chart prints, and no other', async () => {
    const release = await newRelease();
    const input = configMap('input', { used: '1', unused: '1' });
    await kube.create({ ...input, metadata: { name: 'input', namespace: release.namespace } });
    const chart = [unguarded, mapWith('(lookup "v1" "ConfigMap" .Release.Namespace "input").data.used')];
    await release.deploy(chart);
    await patchAs('kubectl', release, input, { data: { unused: '2' } });
    expect(await release.deploy(chart)).toMatchObject({ action: 'none', revision: 1 });
    await patchAs('kubectl', release, input, { data: { used: '2' } });
    expect([(await release.deploy(chart)).revision, await outputOf(release)]).toEqual([2, '2']);
  });

  it('follows an API that the chart asks about, as it comes and goes', async () => {
    const release = await newRelease();
    const definition = widgetDefinition(`${uniqueName('digest')}.test`);
    const api = `"${definition.spec.group}/v1"`;
    const chart = [
      mapWith(`if .Capabilities.APIVersions.Has ${api} }}{{ len (lookup ${api} "Widget" "" "").items }}{{ end`),
    ];
    const becomes = (value) =>
      eventually(async () => {
        await kube.discover({ refresh: true });
        await release.deploy(chart);
        expect(await outputOf(release)).toBe(value);
      });
    await becomes('');
    await kube.create(definition);
    await becomes('0');
    await kube.delete(refOf(definition));
    await becomes('');
  });

  it("is made when Helm has copied our record's marks to other values", async () => {
    const release = await newRelease();
    const chart = [mapWith('.Values.n')];
    const ours = { values: { n: 'ours' } };
    await release.deploy(chart, ours);
    await succeed(
      helm(['upgrade', 'demo', writeFolder(chartFiles(chart)), '-n', release.namespace, '--set', 'n=theirs']),
    );
    expect([(await release.deploy(chart, ours)).revision, await outputOf(release)]).toEqual([3, 'ours']);
    await succeed(helm(['rollback', 'demo', '1', '-n', release.namespace]));
    expect(await release.deploy(chart, ours)).toMatchObject({ action: 'none', revision: 4 });
  });
});

it("looks up with the caller's rights, and only what the chart really reaches", async () => {
  const release = await newRelease();
  const session = await openSession(await tenantKubeconfig(release.namespace));
  const foreign = 'lookup "v1" "Secret" "kube-system" "none"';
  await expect(release.deploy([mapWith(foreign)], { session })).rejects.toThrow('forbidden');
  const fallback = mapWith(
    `if not (lookup "v1" "ServiceAccount" .Release.Namespace "default") }}{{ ${foreign} }}{{ end`,
  );
  expect(changesOf(await release.deploy([fallback], { session }))).toEqual(['created ConfigMap out']);
});

import { afterAll, describe, expect, it } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { planDeploy } from '../src/release/plan.ts';
import { rollbackRelease } from '../src/release/rollback.ts';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { chartYaml } from './support/chart-builder.ts';
import { eventually, kube, uniqueName } from './support/cluster.ts';
import { changesOf, uidsOf, widget } from './support/live-objects.ts';
import { configMap, newRelease, openSession, widgetDefinition } from './support/releases.ts';

const groups = [];
const newGroup = () => groups[groups.push(`${uniqueName('charts')}.test`) - 1];
afterAll(() => Promise.all(groups.map((group) => kube.delete(refOf(widgetDefinition(group))))));

const text = { type: 'string' };
/** The first version is the stored one. */
function definition(group, properties = { size: text }, versions = ['v1']) {
  const crd = widgetDefinition(group);
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } };
  crd.spec.versions = versions.map((name, index) => ({ name, served: true, storage: index === 0, schema }));
  return crd;
}

const shipping = (version, ...crds) => ({
  files: {
    'Chart.yaml': chartYaml('demo', { version }),
    'crds/all.yaml': crds.map((crd) => JSON.stringify(crd)).join('\n---\n'),
  },
});
const fieldsOf = async (group) =>
  (await kube.get(refOf(definition(group)))).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;

describe.concurrent('CRDs', () => {
  it.for(['templates', 'crds'])('in %s are planned, created and upgraded beside their instances', async (folder) => {
    const [release, group] = [await newRelease(), newGroup()];
    const chart = (version, properties, spec) => {
      const crd = definition(group, properties);
      return folder === 'crds' ? [[widget(group, spec)], shipping(version, crd)] : [[widget(group, spec), crd]];
    };
    const first = chart('1.0.0', { size: { ...text, maxLength: 1 } }, { size: 'S' });
    const { objects } = await planDeploy(release.session, release.desired(...first));
    expect(objects.map(({ action, unchecked }) => [action, unchecked])).toEqual([
      ['create', undefined],
      ['create', `it needs CustomResourceDefinition widgets.${group}`],
    ]);
    await release.deploy(...first);
    await release.deploy(...chart('2.0.0', { size: text }, { size: 'XL' }));
    const third = chart('3.0.0', { size: text, color: text }, { size: 'XL', color: 'red' });
    await release.deploy(...third);
    expect((await release.live(widget(group))).spec).toEqual({ size: 'XL', color: 'red' });
    expect((await release.deploy(...third)).action).toBe('none');

    await rollbackRelease(release.session, release);
    expect((await release.live(widget(group))).spec).toEqual({ size: 'XL' });
    expect(await fieldsOf(group)).toHaveProperty('color');
  });

  it('arrive with an upgrade, and are not downgraded by a release of an older chart', async () => {
    const [newer, older, group] = [await newRelease(), await newRelease(), newGroup()];
    await newer.deploy([configMap('a')]);
    await newer.deploy([configMap('a')], shipping('2.0.0', definition(group, { size: text, color: text })));
    const { warnings } = await older.deploy([configMap('a')], shipping('1.0.0', definition(group)));
    expect(warnings).toEqual([expect.stringContaining("left as it is: the chart's copy is older")]);
    expect(await fieldsOf(group)).toHaveProperty('color');
  });

  it('never drop a stored version', async () => {
    const [release, group] = [await newRelease(), newGroup()];
    await release.deploy([], shipping('1.0.0', definition(group)));
    await expect(release.deploy([], shipping('2.0.0', definition(group, {}, ['v2'])))).rejects.toThrow(
      'objects may be stored as v1, which the chart drops',
    );
    expect(await release.history()).toEqual(['1 deployed']);
  });

  it('of crds/ are there for the first render, as with Helm', async () => {
    const [release, group] = [await newRelease(), newGroup()];
    const insists = `{{ if not (.Capabilities.APIVersions.Has "${group}/v1") }}{{ fail "no CRD" }}{{ end }}`;
    const asks = `{{ if .Capabilities.APIVersions.Has "${group}/v1/Widget" }}${JSON.stringify(widget(group))}{{ end }}`;
    const looks = `{{ if lookup "${group}/v1" "Widget" .Release.Namespace "none" }}{{ fail "found" }}{{ end }}`;
    const options = shipping('1.0.0', definition(group));
    for (const template of [insists, looks]) await planDeploy(release.session, release.desired([template], options));
    await expect(planDeploy(release.session, release.desired([insists]))).rejects.toThrow('no CRD');
    expect(changesOf(await release.deploy([asks], options))).toContain('created Widget one');
    expect(await release.deploy([asks], options)).toMatchObject({ action: 'none', revision: 1 });
  });
});

describe.concurrent('a stored API version that is no longer served', () => {
  async function installedAtBeta() {
    const group = newGroup();
    const crd = definition(group, { size: text }, ['v1', 'v1beta1']);
    await kube.create(crd);
    // A session of its own keeps its old view of the API, as a controller's would.
    const release = await newRelease(await openSession());
    await eventually(() => release.deploy([configMap('a'), widget(group, { size: 'S' }, 'v1beta1')]));
    await kube.patch(refOf(crd), 'json', [{ op: 'remove', path: '/spec/versions/1' }]);
    await eventually(async () =>
      expect((await kube.discover({ refresh: true })).groupVersions).not.toContain(`${group}/v1beta1`),
    );
    return { release, group };
  }

  it('blocks neither an upgrade nor a rollback', async () => {
    const { release, group } = await installedAtBeta();
    const uids = await uidsOf(release, [widget(group)]);
    await release.deploy([configMap('a'), widget(group, { size: 'M' })], { session: await openSession() });
    await rollbackRelease(await openSession(), release);
    expect(await release.live(widget(group))).toMatchObject({ metadata: { uid: uids[0] }, spec: { size: 'S' } });
  });

  it('does not hide the object from an uninstall', async () => {
    const { release, group } = await installedAtBeta();
    expect(changesOf(await uninstallRelease(release.session, release))).toEqual([
      'deleted ConfigMap a',
      'deleted Widget one',
    ]);
    expect(await uidsOf(release, [widget(group)])).toEqual(['gone']);
  });

  it('counts as deleted once its whole kind is gone', async () => {
    const { release, group } = await installedAtBeta();
    await kube.delete(refOf(definition(group)));
    await eventually(async () => expect(await kube.get(refOf(definition(group)))).toBeUndefined());
    expect(await release.deploy([configMap('a')])).toMatchObject({ action: 'upgrade', objects: [] });
  });
});

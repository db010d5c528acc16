import { expect, it } from 'vitest';
import { kubeBlocksAddon, selector } from '../../test/support/addons.ts';
import { documents } from '../../test/support/foreign-files.ts';
import { importText } from '../../test/support/import-text.ts';

const convert = (spec, metadata?) => importText(documents(kubeBlocksAddon(spec, metadata)));

it('converts every field, and keeps the name and namespace of the release', async () => {
  const onEks = selector('KubeGitVersion', 'Contains', 'eks');
  const spec = {
    description: 'A database',
    version: '1.0.0',
    helm: {
      chartLocationURL: 'oci://registry.example/charts/db',
      chartsImage: 'ignored',
      installOptions: {
        version: '1.0.0',
        timeout: '10m',
        atomic: 'false',
        'no-hooks': '',
        'plain-http': '',
        debug: '',
      },
      installValues: {
        secretRefs: [{ name: 'db', key: 'c' }],
        configMapRefs: [
          { name: 'db', key: 'a' },
          { name: 'db', key: 'b' },
        ],
        urls: ['https://charts.example/values.yaml'],
        setValues: ['a=1,b=2'],
        setJSONValues: ['c=[1]'],
      },
      valuesMapping: {
        resources: { memory: { limits: 'ram' } },
        extras: [{ name: 'ui', valueMap: { replicaCount: 'ui.count', storageClass: '' } }],
      },
    },
    defaultInstallValues: [{ enabled: false }, { selectors: [onEks], replicas: -1, tolerations: '[{"key":"a"}]' }],
    install: { enabled: true, resources: { limits: { memory: '1Gi' } } },
    installable: { autoInstall: true, selectors: [onEks] },
  };
  const annotations = {
    'addon.kubeblocks.io/kubeblocks-version': '>=1.0.0',
    'extensions.kubeblocks.io/skip-installable-check': 'true',
    'meta.helm.sh/release-namespace': 'data',
  };
  const { written, warnings, faults } = await convert(spec, {
    annotations,
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
  });
  expect([...warnings, ...faults]).toEqual([]);
  expect(written[0].metadata).toEqual({
    name: 'db',
    namespace: 'data',
    labels: { 'addon.kubeblocks.io/version': '1.0.0' },
    annotations: { 'davit.dev/skip-requirements': 'true' },
  });
  expect(written[0].spec).toEqual({
    description: 'A database',
    enabled: true,
    autoInstall: true,
    requirements: [onEks],
    releaseName: 'kb-addon-db',
    chart: { repository: 'oci://registry.example/charts', name: 'db', version: '1.0.0', plainHttp: true },
    timeout: '10m',
    rollbackOnFailure: false,
    skipHooks: true,
    valuesUrls: ['https://charts.example/values.yaml'],
    valuesFrom: [
      { configMap: 'db', key: 'a' },
      { configMap: 'db', key: 'b' },
      { secret: 'db', key: 'c' },
    ],
    setJson: ['c=[1]'],
    set: ['a=1,b=2'],
    settings: { limits: { memory: '1Gi' } },
    profiles: [{ name: 'default' }, { name: 'eks', selectors: [onEks], settings: { tolerations: [{ key: 'a' }] } }],
    mapping: { limits: { memory: 'ram' }, extras: [{ name: 'ui', replicas: 'ui.count' }] },
    kubeBlocks: { version: '>=1.0.0' },
  });
});

it('takes a file:// chart from its image, in a Job', async () => {
  const { written } = await convert({
    helm: { chartLocationURL: 'file:///some/db-1.tgz', chartsImage: 'charts:1' },
    install: {},
  });
  expect(written[0]).toMatchObject({
    metadata: { namespace: 'kb-system' },
    spec: { enabled: false, runner: 'job', chart: { image: 'charts:1', path: '/charts/db-1.tgz' } },
  });
});

it.each([
  [{ helm: { installOptions: { 'post-renderer': 'x' } } }, 'spec.helm.installOptions.post-renderer has no counterpart'],
  [{ helm: { installOptions: { wait: 'soon' } } }, 'spec.helm.installOptions.wait must be empty'],
  [{ helm: { chartLocationURL: 'file:///db.tgz' } }, 'spec.helm.chartsImage is required'],
  [{ helm: { chartLocationURL: 'repo/db' } }, 'spec.helm.chartLocationURL must be'],
  [{ install: { tolerations: '{}' } }, 'spec.install.tolerations must be text that holds a JSON list'],
  [{ install: { resources: { limits: { gpu: 1 } } } }, 'spec.install.resources.limits.gpu has no counterpart'],
  [{ install: { replica: 1 } }, 'spec.install.replica is not a field'],
  [{ type: 'Operator' }, 'spec.type must be'],
])('refuses %j by name', async (spec, fault) => {
  expect((await convert(spec)).faults).toEqual([expect.stringContaining(fault)]);
});

it('warns of what it leaves out', async () => {
  const { written, warnings } = await convert({
    cliPlugins: [{ name: 'shell' }],
    installable: { selectors: [selector('KubeVersion', 'MatchRegex', '(', '^1')] },
  });
  expect(written[0].spec.requirements).toEqual([selector('KubeVersion', 'MatchRegex', '^1')]);
  expect(warnings.join()).toMatch(/cliPlugins.*broken pattern/);
});

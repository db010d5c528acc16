import { expect, test } from 'vitest';
import { applicationGroup, documents, shortHash } from '../../test/support/foreign-files.ts';
import { importText } from '../../test/support/import-text.ts';

const url = 'https://charts.test';
const application = (name, spec = {}, dependencies = []) => ({
  name,
  dependencies,
  spec: { chart: { url, name }, release: {}, ...spec },
});
const convert = (...applications) => importText(documents(applicationGroup(applications)));
const custom = (name, dependencies) => ({
  name,
  dependencies,
  type: 'custom',
  image: { name: 'main', image: 'check:1' },
  params: { data: { limit: null } },
});

test('a group becomes a Stack that keeps the names of its releases', async () => {
  const { written } = await convert(
    application('Main_DB', {
      chart: { url, name: 'postgres', version: 'v1', authSecretRef: { name: 'login', namespace: 'ops' } },
      release: { targetNamespace: 'data', timeout: '10m', interval: '1m', install: { skipCRDs: true } },
    }),
    application(
      'web',
      { subcharts: [{ name: 'ui', dependencies: ['api'] }, { name: 'api' }], release: { values: { a: null } } },
      ['Main_DB'],
    ),
  );
  expect(written).toMatchObject([{ kind: 'Stack', metadata: { name: 'shop', namespace: 'ops' } }]);
  expect(written[0].spec.releases).toEqual([
    {
      name: 'main-db',
      releaseName: 'postgres',
      chart: { repository: url, name: 'postgres', version: 'v1', secretRef: { name: 'login' } },
      targetNamespace: 'data',
      interval: '1m',
      timeout: '10m',
      skipCrds: true,
    },
    {
      name: 'web',
      dependsOn: ['main-db'],
      chart: { repository: url, name: 'web' },
      subchartPrefix: shortHash('web', 10),
      subcharts: [{ name: 'ui', dependsOn: ['api'] }, { name: 'api' }],
      values: { a: null },
    },
  ]);
});

test('executors become gates in the same order, those side by side included', async () => {
  const keptn = { name: 'slo', dependencies: ['deploy'], type: 'keptn', params: { configmapRef: { name: 'slo' } } };
  const workflow = [{ name: 'deploy', params: 'nil' }, keptn, custom('a', ['deploy']), custom('b', ['a'])];
  const { written } = await convert(application('web', { workflow }));
  const executor = { image: 'check:1', data: { limit: null } };
  expect(written[0].spec.releases[0].gates).toEqual([
    { name: 'slo', executor: { image: 'azureorkestra/keptn-executor:v0.1.0', configMapRef: { name: 'slo' } } },
    { name: 'a', dependsOn: [], executor },
    { name: 'b', executor },
  ]);
});

const loggedIn = (name, namespace) => application(name, { chart: { url, name, authSecretRef: { name, namespace } } });

test.each([
  ['[0].dependencies[0] must be one of the names beside it: web', [application('web', {}, ['db'])]],
  [
    '[0].spec.workflow[1].dependencies has no counterpart',
    [application('web', { workflow: [custom('a'), { name: 'b', dependencies: ['a'] }] })],
  ],
  ['[0].spec.workflow[0].image is required', [application('web', { workflow: [{ name: 'a', type: 'custom' }] })]],
  [
    '[0].spec.workflow[0].params needs configMapRef.name',
    [application('web', { workflow: [{ name: 'a', type: 'keptn' }] })],
  ],
  [
    '[0].spec.release.upgrade.preserveValues has no counterpart',
    [application('web', { release: { upgrade: { preserveValues: true } } })],
  ],
  ['[0].spec.release.value is not a field; did you mean values?', [application('web', { release: { value: {} } })]],
  ['[1].spec.chart.authSecretRef.namespace has no counterpart', [loggedIn('a', 'ops'), loggedIn('b')]],
])('refused: %s', async (fault, applications) => {
  expect((await convert(...applications)).faults).toEqual([expect.stringContaining(`f:1: spec.applications${fault}`)]);
});

test('what only the Stack finds wrong is reported at the group', async () => {
  const { faults } = await convert(application('web'), application('WEB'));
  expect(faults).toEqual(['f:1: the document gives a Stack whose spec.releases has two entries named web']);
});

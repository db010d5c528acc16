import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { mergeValues } from '../../src/chart/values.ts';
import { readResourceFiles } from '../../src/cli/resource-files.ts';
import { laySettings } from '../../src/kinds/addon/mapping.ts';
import { chooseSettings, factsOf, unmetRequirements } from '../../src/kinds/addon/selectors.ts';
import { isSwitchedOn } from '../../src/kinds/addon/state.ts';
import { parseResource } from '../../src/spec/resources.ts';
import { kube, newNamespace } from '../support/cluster.ts';
import { installCrds } from '../support/controller.ts';

const corpus = process.env.DAVIT_CORPUS;
if (!corpus) throw new Error('set DAVIT_CORPUS to the folder that holds kubeblocks/');
const folder = join(corpus, 'kubeblocks');

const clusters = {
  plain: factsOf('v1.30.2'),
  eks: factsOf('v1.29.4-eks-036c24b', 'aws'),
  gke: factsOf('v1.29.6-gke.1038001', 'gcp'),
  aks: factsOf('v1.29.4-aks.1'),
  aliyun: factsOf('v1.28.9-aliyun.1'),
  tke: factsOf('v1.24.4-tke.5'),
  azure: factsOf('v1.29.4', 'azure'),
  huaweiCloud: factsOf('v1.28.5-r0', 'huaweiCloud'),
};
const everywhere = Object.keys(clusters);
const tolerations = [{ effect: 'NoSchedule', key: 'kb-controller', operator: 'Equal', value: 'true' }];
const single = { replicaCount: 1n, tolerations };
const grafana = (size) => ({ replicas: 1n, persistence: { size }, tolerations });
const loki = (size) => ({ singleBinary: { replicas: 1n, persistence: { size } }, global: { tolerations } });
const snapshots = (driver) => ({ tolerations, volumeSnapshotClasses: [{ driver }] });
const prometheus = (size) => ({
  server: {
    ...single,
    persistentVolume: { size: '20Gi' },
    resources: { requests: { memory: '512Mi' }, limits: { memory: '4Gi' } },
  },
  alertmanager: { ...single, persistentVolume: { size } },
});
const image = (name) => ({ repository: `apecloud/${name}` });
const chaos = {
  version: '2.5.2',
  images: { registry: 'registry.cn-hangzhou.aliyuncs.com' },
  controllerManager: { image: image('chaos-mesh'), tolerations },
  chaosDaemon: {
    privileged: true,
    runtime: 'containerd',
    socketPath: '/run/containerd/containerd.sock',
    image: image('chaos-daemon'),
    tolerations,
  },
  dashboard: { image: image('chaos-dashboard'), tolerations },
  dnsServer: { create: true, tolerations },
};

/** The values over those of ConfigMaps and Secrets, on a plain cluster and wherever they differ from that. */
const expected = {
  'apecloud-mysql-0.8.0-alpha.6': { isAutomatic: true, plain: {} },
  'aws-load-balancer-controller': { allowedOn: ['eks'], plain: { ...single, clusterName: '' } },
  'chaos-mesh': { plain: chaos },
  'csi-hostpath-driver': { allowedOn: ['plain', 'azure', 'huaweiCloud'], plain: { tolerations } },
  'csi-s3': { plain: { tolerations } },
  'external-dns': { plain: single },
  grafana: { plain: grafana('1Gi'), aliyun: grafana('20Gi') },
  'influxdb-1.0.3': { isAutomatic: true, plain: {} },
  'kubeblocks-csi-driver': { allowedOn: ['eks'], plain: { controller: { tolerations }, node: { tolerations } } },
  loki: { plain: loki('8Gi'), aliyun: loki('20Gi'), tke: loki('10Gi') },
  'mysql-1.2.0-alpha.0': { isAutomatic: true, plain: {} },
  'opengauss-0.7.0': { isAutomatic: true, plain: {} },
  prometheus: { plain: prometheus('4Gi'), aliyun: prometheus('20Gi'), tke: prometheus('10Gi') },
  'snapshot-controller': {
    isAutomatic: true,
    allowedOn: ['plain', 'eks', 'gke', 'aks'],
    plain: { tolerations },
    eks: snapshots('ebs.csi.aws.com'),
    gke: snapshots('pd.csi.storage.gke.io'),
    aks: snapshots('disk.csi.azure.com'),
  },
  'victoria-metrics-agent': { plain: single },
};

let namespace;
beforeAll(async () => {
  [namespace] = await Promise.all([newNamespace('addons'), installCrds()]);
});

test('the table has every file of the corpus', () => {
  const files = readdirSync(folder).filter((name) => name.endsWith('.yaml'));
  expect(files.sort()).toEqual(
    Object.keys(expected)
      .map((name) => `${name}.yaml`)
      .sort(),
  );
});

describe.each(Object.entries(expected))('%s', (name, { isAutomatic = false, allowedOn = everywhere, ...values }) => {
  const convert = async () =>
    (await readResourceFiles([join(folder, `${name}.yaml`)], { warn: expect.unreachable }))[0];

  test('converts to what the API server accepts unchanged', async () => {
    const { resource, written } = await convert();
    expect(resource).toMatchObject({
      metadata: { namespace: 'kb-system' },
      spec: { releaseName: `kb-addon-${resource.metadata.name}` },
    });
    // A dry run, so that no controller fetches the charts that these files name.
    const object = mergeValues(written, { metadata: { namespace } });
    expect(parseResource(await kube.create(object, { dryRun: true, fieldValidation: 'Strict' })).spec).toEqual(
      resource.spec,
    );
  });

  test.each(everywhere)('gives its values on %s', async (cluster) => {
    const { resource } = await convert();
    const { spec } = resource;
    const unmet = unmetRequirements(resource, clusters[cluster]);
    expect(unmet === undefined).toBe(allowedOn.includes(cluster));
    expect(isSwitchedOn(spec, false, unmet)).toBe(isAutomatic && allowedOn.includes(cluster));
    expect(laySettings(spec.values, spec, chooseSettings(spec, clusters[cluster]).settings)).toEqual(
      values[cluster] ?? values.plain,
    );
  });
});

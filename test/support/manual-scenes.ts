// What the pages on moving expect to find: the other system's objects, and its release. Its controllers do not run.
import { kubeBlocksAddon } from './addons.ts';
import { applicationGroup, fluxChart, fluxSource, helmRelease } from './foreign-files.ts';
import { deployment } from './releases.ts';

const create = (...objects: object[]): string =>
  `kubectl create -f - <<'END'\n${objects.map((object) => JSON.stringify(object)).join('\n')}\nEND`;

const install = (name: string, namespace: string, flags = ''): string =>
  `helm install ${name} examples/shop/charts/service -n ${namespace} --create-namespace ${flags}`;

function controller(name: string, namespace: string): string {
  return `kubectl create namespace ${namespace}\n${create({ ...deployment(name), metadata: { name, namespace } })}`;
}

function definition(group: string, kind: string, plural: string, scope = 'Cluster'): object {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: 'v1alpha1', served: true, storage: true, schema }],
    },
  };
}

const orkestra = 'orkestra.azure.microsoft.com';
const glasskube = 'packages.glasskube.dev';

/** Makes every system's kinds, and fills the folder `served` as a chart repository and a Glasskube repository. */
export function commonScene(url: string): string {
  const version = 'v1.0.0+1';
  const helm = { repositoryUrl: url, chartName: 'service', chartVersion: '0.1.0' };
  const files = {
    'index.yaml': { packages: [{ name: 'service', latestVersion: version, scope: 'Namespaced' }] },
    'service/versions.yaml': { latestVersion: version, versions: [{ version }] },
    [`service/${version}/package.yaml`]: { name: 'service', scope: 'Namespaced', helm },
  };
  return [
    'helm package examples/shop/charts/service -d served',
    'helm repo index served',
    `mkdir -p served/packages/service/${version}`,
    ...Object.entries(files).map(([name, content]) => `echo '${JSON.stringify(content)}' > served/packages/${name}`),
    'flux install --export --components=source-controller,helm-controller | kubectl create -f -',
    create(
      definition(orkestra, 'ApplicationGroup', 'applicationgroups'),
      definition('extensions.kubeblocks.io', 'Addon', 'addons'),
      definition(glasskube, 'PackageRepository', 'packagerepositories'),
      definition(glasskube, 'ClusterPackage', 'clusterpackages'),
      definition(glasskube, 'Package', 'packages', 'Namespaced'),
    ),
    'kubectl wait crd --all --for condition=Established',
  ].join('\n');
}

/** By page: the script that sets its scene, and the release that must come through the page untouched. */
export function scenes(url: string): Record<string, { script: string[]; release: [name: string, namespace: string] }> {
  const chart = fluxChart({ chart: 'service' });
  const group = applicationGroup(
    [{ name: 'web', spec: { chart: { url, name: 'service' }, release: { targetNamespace: 'bookinfo' } } }],
    'bookinfo',
  );
  const apiVersion = `${glasskube}/v1alpha1`;
  return {
    'docs/moving/flux.md': {
      release: ['web', 'apps'],
      script: [
        install('web', 'apps', '--set page=Ahoy'),
        create(
          fluxSource('HelmRepository', { url }, { namespace: 'apps' }),
          helmRelease({ chart, values: { page: 'Ahoy' } }, { namespace: 'apps' }),
        ),
      ],
    },
    'docs/moving/orkestra.md': {
      release: ['service', 'bookinfo'],
      script: [
        install('service', 'bookinfo'),
        controller('orkestra', 'orkestra'),
        create(
          { ...group, metadata: { name: 'bookinfo', finalizers: [`${orkestra}/finalizer`] } },
          helmRelease({ chart }, { namespace: 'bookinfo', labels: { [`${orkestra}/owner`]: 'bookinfo' } }),
        ),
      ],
    },
    'docs/moving/kubeblocks.md': {
      release: ['kb-addon-mysql', 'kb-system'],
      script: [
        controller('kubeblocks', 'kb-system'),
        install('kb-addon-mysql', 'kb-system'),
        create(
          kubeBlocksAddon(
            { helm: { chartLocationURL: `${url}/service-0.1.0.tgz` }, install: { enabled: true } },
            { name: 'mysql', finalizers: ['addon.kubeblocks.io/finalizer'] },
          ),
        ),
      ],
    },
    'docs/moving/glasskube.md': {
      release: ['wiki-service', 'tools'],
      script: [
        install('wiki-service', 'tools'),
        controller('glasskube-controller-manager', 'glasskube-system'),
        create(
          {
            apiVersion: 'admissionregistration.k8s.io/v1',
            kind: 'ValidatingWebhookConfiguration',
            metadata: { name: 'glasskube-validating-webhook-configuration' },
          },
          { apiVersion, kind: 'PackageRepository', metadata: { name: 'main' }, spec: { url: `${url}/packages` } },
          {
            apiVersion,
            kind: 'Package',
            metadata: { name: 'wiki', namespace: 'tools', finalizers: [`${glasskube}/packageDeletion`] },
            spec: { packageInfo: { name: 'service', version: 'v1.0.0+1', repositoryName: 'main' } },
          },
          helmRelease({ chart }, { name: 'wiki-service', namespace: 'tools' }),
        ),
      ],
    },
  };
}

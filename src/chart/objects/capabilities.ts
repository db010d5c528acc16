import { DavitError } from '../../base/error.ts';
import { spend } from '../../go/budget.ts';
import { fn } from '../../go/function.ts';
import { satisfies } from '../../go/semver.ts';
import { Struct, type StructType, TypedSlice } from '../../go/value.ts';
import type { CapabilityReads, ChartMetadata, RenderOptions } from '../types.ts';

export const DEFAULT_KUBE_VERSION = 'v1.36.0';

/** Each group's versions, in the order of Helm's compiled-in list. */
const OFFLINE_GROUPS = {
  'admissionregistration.k8s.io': 'v1 v1alpha1 v1beta1',
  'internal.apiserver.k8s.io': 'v1alpha1',
  apps: 'v1 v1beta1 v1beta2',
  'authentication.k8s.io': 'v1 v1alpha1 v1beta1',
  'authorization.k8s.io': 'v1 v1beta1',
  autoscaling: 'v1 v2',
  batch: 'v1 v1beta1',
  'certificates.k8s.io': 'v1 v1beta1 v1alpha1',
  'coordination.k8s.io': 'v1alpha2 v1beta1 v1',
  'discovery.k8s.io': 'v1 v1beta1',
  'events.k8s.io': 'v1 v1beta1',
  extensions: 'v1beta1',
  'flowcontrol.apiserver.k8s.io': 'v1 v1beta1 v1beta2 v1beta3',
  'networking.k8s.io': 'v1 v1beta1',
  'node.k8s.io': 'v1 v1alpha1 v1beta1',
  policy: 'v1 v1beta1',
  'rbac.authorization.k8s.io': 'v1 v1beta1 v1alpha1',
  'resource.k8s.io': 'v1 v1beta2 v1beta1 v1alpha3',
  'scheduling.k8s.io': 'v1alpha2 v1beta1 v1',
  'storage.k8s.io': 'v1beta1 v1 v1alpha1',
  'storagemigration.k8s.io': 'v1beta1',
  'apiextensions.k8s.io': 'v1beta1 v1',
};

let offlineList: readonly string[] | undefined;

/** The group versions that Helm assumes without a cluster, whatever the Kubernetes version. */
export function offlineApiVersions(): readonly string[] {
  offlineList ??= [
    'v1',
    ...Object.entries(OFFLINE_GROUPS).flatMap(([group, names]) => names.split(' ').map((name) => `${group}/${name}`)),
  ];
  return offlineList;
}

const KUBE_VERSION: StructType = {
  name: 'common.KubeVersion',
  stringOnPointer: true,
  fields: [{ name: 'Version' }, { name: 'normalizedVersion', hidden: true }, { name: 'Major' }, { name: 'Minor' }],
  methods: {
    String: fn([], function (this: Struct) {
      return this.fields.normalizedVersion;
    }),
    GitVersion: fn([], function (this: Struct) {
      return this.fields.Version;
    }),
  },
};

const HELM_VERSION: StructType = {
  name: 'version.BuildInfo',
  fields: [
    { name: 'Version', json: 'version', omitEmpty: true },
    { name: 'GitCommit', json: 'git_commit', omitEmpty: true },
    { name: 'GitTreeState', json: 'git_tree_state', omitEmpty: true },
    { name: 'GoVersion', json: 'go_version', omitEmpty: true },
    { name: 'KubeClientVersion', json: 'kube_client_version' },
  ],
};

const CAPABILITIES: StructType = {
  name: '*common.Capabilities',
  fields: [{ name: 'KubeVersion' }, { name: 'APIVersions' }, { name: 'HelmVersion' }],
  methods: {
    Copy: fn([], function (this: Struct) {
      return this;
    }),
  },
};

/** Two or more numbers, then anything, as in `v1.33.4-gke.1`. Ranges are checked against the numbers alone. */
function parseKubeVersion(text: string): Record<'Version' | 'normalizedVersion' | 'Major' | 'Minor', string> {
  const numbers = /^\s*v?((?:0|[1-9]\d*)(?:\.\d+)+)/.exec(text)?.[1]?.split('.').map(BigInt);
  if (!numbers)
    throw new DavitError('invalid-kube-version', `"${text}" is not a Kubernetes version such as 1.34 or v1.34.3`);
  return {
    Version: text.startsWith('v') ? text : `v${text}`,
    normalizedVersion: `v${numbers.join('.')}`,
    Major: String(numbers[0]),
    Minor: String(numbers[1]),
  };
}

/** What templates may ask about the cluster, and a record of what they asked. */
export class Capabilities {
  readonly #kubeVersion: ReturnType<typeof parseKubeVersion>;
  readonly #apiVersions: readonly string[];
  readonly #asked = new Set<string>();
  #sawKubeVersion = false;
  #sawAllApiVersions = false;

  constructor({ kubeVersion, apiVersions }: RenderOptions) {
    this.#kubeVersion = parseKubeVersion(kubeVersion || DEFAULT_KUBE_VERSION);
    this.#apiVersions = apiVersions ?? offlineApiVersions();
  }

  get reads(): CapabilityReads {
    return {
      kubeVersion: this.#sawKubeVersion,
      apiVersions: this.#sawAllApiVersions ? 'all' : [...this.#asked].sort(),
    };
  }

  /** This is no read: it can refuse a render, but never change one. */
  checkSupported({ name, kubeVersion: range }: ChartMetadata): void {
    const { normalizedVersion, Version } = this.#kubeVersion;
    if (range && !satisfies(normalizedVersion, range))
      throw new DavitError('unsupported-kube-version', `the chart ${name} needs Kubernetes ${range}, not ${Version}`);
  }

  #versionSet(): TypedSlice {
    const Has = fn(['string'], (name) => {
      spend(this.#apiVersions.length >> 4);
      this.#asked.add(name);
      return this.#apiVersions.includes(name);
    });
    return Object.defineProperty(new TypedSlice({ name: 'common.VersionSet', methods: { Has } }, []), 'items', {
      get: () => {
        this.#sawAllApiVersions = true;
        return this.#apiVersions;
      },
    });
  }

  /** `.Capabilities`. */
  toObject(): Struct {
    const kubeVersion = new Struct(KUBE_VERSION, this.#kubeVersion);
    const readKubeVersion = (): Struct => {
      this.#sawKubeVersion = true;
      return kubeVersion;
    };
    return new Struct(CAPABILITIES, {
      get KubeVersion() {
        return readKubeVersion();
      },
      APIVersions: this.#versionSet(),
      HelmVersion: new Struct(HELM_VERSION, {
        Version: 'v4.2.0',
        GitCommit: '',
        GitTreeState: 'clean',
        GoVersion: 'go1.26.3',
        KubeClientVersion: 'v1.36',
      }),
    });
  }
}

import { formatDuration } from '../../../base/duration.ts';
import { DavitError } from '../../../base/error.ts';
import type { Chart } from '../../../chart/types.ts';
import type { FluxRunner } from '../types.ts';

export const sourceGroup = 'source.toolkit.fluxcd.io';
export const sourceKinds = ['HelmRepository', 'OCIRepository', 'GitRepository'] as const;

interface FluxSource {
  kind: (typeof sourceKinds)[number];
  spec: object;
  /** What picks the chart from the source, unless the source is the chart. */
  pick?: object;
  /** A source with another one gets another name, so that Flux fetches anew before the release counts as ready. */
  content?: string;
}

const certificateKeys = ['ca.crt', 'tls.crt', 'tls.key'];
const basicKeys = ['username', 'password'];
const dockerKey = '.dockerconfigjson';
const credentialKeys = [...basicKeys, dockerKey, 'token', 'bearerToken', 'caFile', 'certFile', 'keyFile'];

/** Hands the user's Secret to Flux by name. `loginKeys` are the keys that this kind of source reads from `secretRef`. */
function credentials({ chart, namespace }: FluxRunner, keys: readonly string[], loginKeys: readonly string[]): object {
  const { secretRef } = chart;
  const known = chart.git ? loginKeys : [...loginKeys, ...certificateKeys];
  const unread = keys.find((key) => credentialKeys.includes(key) && !known.includes(key));
  if (unread) {
    const message = `chart.secretRef: Flux does not read the key ${unread} of the Secret ${namespace}/${secretRef?.name}`;
    throw new DavitError('unsupported', message, { hint: `For this source it reads ${known.join(', ')}.` });
  }
  const holds = (wanted: readonly string[]): boolean => keys.some((key) => wanted.includes(key));
  return {
    secretRef: holds(loginKeys) ? secretRef : undefined,
    certSecretRef: !chart.git && holds(certificateKeys) ? secretRef : undefined,
  };
}

function gitRef(ref: string | undefined, semver: string | undefined): object {
  if (ref === undefined) return { semver };
  if (ref.startsWith('refs/')) return { name: ref };
  return /^[0-9a-f]{40,64}$/.test(ref) ? { commit: ref } : { branch: ref };
}

/** The source of a chart that has been fetched, and whose credentials have these keys. */
export function sourceFor(runner: FluxRunner, fetched: Chart, keys: readonly string[]): FluxSource {
  const { repository = '', name, version, git, ref, path, plainHttp } = runner.chart;
  const interval = formatDuration(runner.intervalMs);
  if (git) {
    const login = credentials(runner, keys, [...basicKeys, ...certificateKeys, 'bearerToken', 'caFile', 'identity']);
    return {
      kind: 'GitRepository',
      spec: { url: git, interval, ref: gitRef(ref, version), ...login },
      pick: { chart: path ?? '.', reconcileStrategy: 'Revision' },
      content: fetched.digest,
    };
  }
  const insecure = plainHttp || undefined;
  if (version?.startsWith('sha256:')) {
    const url = `${repository.replace(/\/+$/, '')}/${name}`;
    const layerSelector = { mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', operation: 'copy' };
    const login = credentials(runner, keys, [dockerKey]);
    return {
      kind: 'OCIRepository',
      spec: { url, interval, ref: { digest: version }, layerSelector, insecure, ...login },
    };
  }
  const isOci = repository.startsWith('oci://');
  const login = credentials(runner, keys, isOci ? [...basicKeys, dockerKey] : basicKeys);
  // The version that was checked, rather than its range.
  const pick = { chart: name, version: fetched.metadata.version };
  const spec = { url: repository, interval, ...(isOci && { type: 'oci', insecure }), ...login };
  return { kind: 'HelmRepository', spec, pick, content: isOci ? undefined : pick.version };
}

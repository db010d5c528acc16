import { DavitError } from '../../base/error.ts';
import type { Chart } from '../../chart/types.ts';
import { chartInImage } from '../../graph/runners/job/image-chart.ts';
import { checkAllowed } from '../../source/policy.ts';
import type { ChartSource, SourceCredentials } from '../../source/types.ts';
import type { ChartReference } from '../../spec/chart-reference.ts';
import { type References, readData, referenceNotFound } from '../references.ts';

/** The keys that Kubernetes' own Secret types and Flux use for each credential. */
const credentialKeys: Record<keyof SourceCredentials, string[]> = {
  username: ['username'],
  password: ['password'],
  token: ['token', 'bearerToken'],
  ca: ['ca.crt', 'caFile'],
  cert: ['tls.crt', 'certFile'],
  key: ['tls.key', 'keyFile'],
};

const dockerConfigKey = '.dockerconfigjson';

export async function credentialsOf(
  { secretRef, repository, url, git }: ChartReference,
  references: References,
): Promise<SourceCredentials | undefined> {
  // Without a cluster, the user's own Helm and Docker logins stand in.
  if (!secretRef || !references.read) return undefined;
  const secret = `the Secret ${references.namespace}/${secretRef.name}`;
  const data = await readData(references, 'Secret', secretRef.name);
  if (!data) throw referenceNotFound(secret);
  const found = Object.entries(credentialKeys).flatMap(([field, keys]) => {
    const content = keys.map((key) => data.get(key)).find(Boolean);
    // `echo` and editors end a file with a newline, which no password means.
    return content ? [[field, content.toString().replace(/\r?\n$/, '')]] : [];
  });
  const dockerConfig = data.get(dockerConfigKey);
  const host = /^\w+:\/\/(?:[^/@]*@)?([^/]+)/.exec(repository ?? url ?? git ?? '')?.[1] ?? '';
  const login = dockerConfig && (await import('../../source/registry/logins.ts')).loginInConfig(dockerConfig, host);
  if (found.length > 0 || login) return { ...login, ...Object.fromEntries(found) };
  if (dockerConfig) throw new DavitError('invalid-credentials', `${secret} holds no login for ${host}`);
  const hint = `Give it one or more of these keys: ${[...Object.values(credentialKeys).flat(), dockerConfigKey].join(', ')}.`;
  throw new DavitError('invalid-credentials', `${secret} holds no credentials`, { hint });
}

async function keyringOf({ verify }: ChartReference, references: References): Promise<Buffer | undefined> {
  if (!verify) return undefined;
  const { keyring = '', secretRef } = verify;
  const content = secretRef
    ? (await readData(references, 'Secret', secretRef.name, secretRef.key))?.get(secretRef.key)
    : references.readFile(keyring);
  if (content) return content;
  throw referenceNotFound(
    secretRef
      ? `the key ${secretRef.key} of Secret ${references.namespace}/${secretRef.name}`
      : `the keyring ${keyring}`,
  );
}

function sourceOf(chart: ChartReference, references: References): ChartSource {
  if (chart.git !== undefined) return { git: chart.git, ref: chart.ref, version: chart.version, path: chart.path };
  if (chart.url !== undefined) return { url: chart.url };
  if (chart.repository !== undefined) return { repository: chart.repository, name: chart.name, version: chart.version };
  return { path: references.locate(chart.path) };
}

/** An exact version, a digest or a commit. */
function isPinned({ repository, version = '', ref = '' }: ChartReference): boolean {
  return repository ? /^(v?\d+\.\d+\.\d+([-+][\w.+-]+)?|sha256:\w+)$/.test(version) : /^[0-9a-f]{40,64}$/.test(ref);
}

/** An image counts as the OCI source of the same address. */
function checkImage(image: string, { allowedSources }: References): void {
  const address = `oci://${image.replace(/(:[^/:@]+)?(@[^/]+)?$/, '')}`;
  if (!URL.canParse(address)) throw new DavitError('invalid-resource', `chart.image ${image} is not an image's name`);
  checkAllowed(new URL(address), allowedSources);
}

export async function fetchChart(chart: ChartReference, references: References, intervalMs: number): Promise<Chart> {
  if (chart.image !== undefined) {
    checkImage(chart.image, references);
    if (references.read) return chartInImage(chart);
    throw new DavitError(
      'needs-cluster',
      `the chart is inside the image ${chart.image}, which only a Job in the cluster can read`,
      {
        hint: 'To render it, copy the chart out of the image and give chart.path alone.',
      },
    );
  }
  const [credentials, keyring] = await Promise.all([credentialsOf(chart, references), keyringOf(chart, references)]);
  const options = { credentials, keyring, plainHttp: chart.plainHttp, passCredentials: chart.passCredentials };
  const source = sourceOf(chart, references);
  const loaded = await references.charts.load(source, { ...options, signal: references.signal });
  if (!isPinned(chart)) references.onChart?.({ source, options, digest: loaded.digest, intervalMs });
  return loaded;
}

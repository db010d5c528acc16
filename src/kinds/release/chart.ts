import { DavitError } from '../../base/error.ts';
import type { Chart } from '../../chart/types.ts';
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

async function credentialsOf(
  { secretRef }: ChartReference,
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
  if (found.length > 0) return Object.fromEntries(found);
  const hint = `Give it one or more of these keys: ${Object.values(credentialKeys).flat().join(', ')}.`;
  throw new DavitError('invalid-credentials', `${secret} holds no credentials`, { hint });
}

async function keyringOf({ verify }: ChartReference, references: References): Promise<Buffer | undefined> {
  if (!verify) return undefined;
  const { keyring = '', secretRef } = verify;
  const content = secretRef
    ? (await readData(references, 'Secret', secretRef.name))?.get(secretRef.key)
    : references.readFile(keyring);
  if (content) return content;
  throw referenceNotFound(
    secretRef
      ? `the key ${secretRef.key} of Secret ${references.namespace}/${secretRef.name}`
      : `the keyring ${keyring}`,
  );
}

function sourceOf(chart: ChartReference, references: References): ChartSource {
  if (chart.git !== undefined) return { git: chart.git, ref: chart.ref, path: chart.path };
  if (chart.url !== undefined) return { url: chart.url };
  if (chart.repository !== undefined) return { repository: chart.repository, name: chart.name, version: chart.version };
  return { path: references.locate(chart.path) };
}

export async function fetchChart(chart: ChartReference, references: References): Promise<Chart> {
  const [credentials, keyring] = await Promise.all([credentialsOf(chart, references), keyringOf(chart, references)]);
  const options = { credentials, keyring, plainHttp: chart.plainHttp, signal: references.signal };
  return references.charts.load(sourceOf(chart, references), options);
}

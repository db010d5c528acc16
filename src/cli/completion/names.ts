import type { Environment } from '../../base/directories.ts';
import { loadKubeconfig } from '../../kube/kubeconfig.ts';
import type { Kube } from '../../kube/types.ts';
import { type ClusterFlags, connectFromFlags } from '../flags/cluster.ts';
import type { Candidate } from './offer.ts';
import type { Position } from './position.ts';

/** A shell is frozen while it waits. */
const patienceMs = 3000;

type Lookup = (kube: Kube, position: Position) => Promise<Candidate[]>;

const inCluster = {
  async namespaces(kube) {
    const { items } = await kube.list({ apiVersion: 'v1', kind: 'Namespace', metadataOnly: true });
    return items.map(({ metadata }) => ({ word: metadata.name }));
  },
  async releases(kube) {
    const { findReleases } = await import('../../release/inspect/list.ts');
    const releases = await findReleases(kube, { namespace: kube.namespace });
    return releases.map(({ name, status, version }) => ({ word: name, about: `revision ${version}, ${status}` }));
  },
  async revisions(kube, { operands: [name = ''] }) {
    const { RecordStore } = await import('../../release/records/store.ts');
    const store = new RecordStore(kube, new AbortController().signal);
    const { revisions } = await store.history({ name, namespace: kube.namespace });
    return revisions.map(({ version, status }) => ({ word: String(version), about: status }));
  },
  async packages(kube) {
    const [{ Ledger }, { Session }] = await Promise.all([
      import('../../kinds/package/ledger.ts'),
      import('../../release/session.ts'),
    ]);
    const records = await new Ledger(new Session(kube)).visibleFrom(kube.namespace);
    return records.map(({ name, version }) => ({ word: name, about: version }));
  },
  async addons(kube) {
    const { apiVersion } = await import('../../spec/fields.ts');
    const { items } = await kube.list({ apiVersion, kind: 'Addon', namespace: kube.namespace, metadataOnly: true });
    return items.map(({ metadata }) => ({ word: metadata.name }));
  },
  async resources(kube) {
    const [{ resources }, { apiVersion }] = await Promise.all([kube.discover(), import('../../spec/fields.ts')]);
    const lists = await Promise.allSettled(
      resources
        .filter((resource) => resource.apiVersion === apiVersion)
        .map(({ kind }) => kube.list({ apiVersion, kind, namespace: kube.namespace, metadataOnly: true })),
    );
    return lists
      .flatMap((list) => (list.status === 'fulfilled' ? list.value.items : []))
      .map(({ kind, metadata }) => ({ word: `${kind.toLowerCase()}/${metadata.name}` }));
  },
} satisfies Record<string, Lookup>;

export type Subject = keyof typeof inCluster | 'contexts';

async function find(subject: Subject, position: Position, env: Environment): Promise<Candidate[]> {
  const flags: ClusterFlags = position.flags;
  if (subject === 'contexts')
    return Array.from(loadKubeconfig(env, flags.kubeconfig).context.keys(), (word) => ({ word }));
  const kube = await connectFromFlags(flags, env);
  // Closing ends the requests, and a credential plugin that waits for a login.
  const timer = setTimeout(() => kube.close(), patienceMs);
  try {
    return await inCluster[subject](kube, position);
  } finally {
    clearTimeout(timer);
    kube.close();
  }
}

/** Names from the kubeconfig or the cluster. A failure offers nothing: the command will report it when it is run. */
export function lookUp(subject: Subject, position: Position, env: Environment): Promise<Candidate[]> {
  return find(subject, position, env).catch(() => []);
}

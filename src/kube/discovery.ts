import { mapLimited } from '../base/limit.ts';
import { hasStatus } from './errors.ts';
import { notKubernetes } from './replies.ts';
import type { Call, Transport } from './transport.ts';
import type { ApiResource, Discovery } from './types.ts';

interface GroupVersion {
  group: string;
  version: string;
  /** Undefined if its server did not answer. */
  resources: Pick<ApiResource, 'kind' | 'plural' | 'namespaced' | 'verbs'>[] | undefined;
  subresourceKinds?: string[];
}

interface AggregatedVersion {
  version: string;
  freshness?: string;
  resources?: {
    resource: string;
    responseKind?: { kind: string };
    scope: string;
    verbs?: string[];
    subresources?: { responseKind?: { kind: string } }[];
  }[];
}

/** What `/api` and `/apis` answer with: one of three lists. */
interface Root {
  kind?: string;
  items?: { metadata?: { name?: string }; versions?: AggregatedVersion[] }[];
  versions?: string[];
  groups?: { name: string; versions: { version: string }[]; preferredVersion?: { version: string } }[];
}

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
}

const aggregated = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');
const action = "discover the cluster's API";

const apiVersionOf = ({ group, version }: Omit<GroupVersion, 'resources'>): string =>
  group ? `${group}/${version}` : version;

function fromAggregated({ items }: Root): GroupVersion[] {
  return (items ?? []).flatMap(({ metadata, versions }) =>
    (versions ?? []).map(({ version, freshness, resources }) => ({
      group: metadata?.name ?? '',
      version,
      subresourceKinds: resources?.flatMap(({ subresources = [] }) =>
        subresources.flatMap((it) => it.responseKind?.kind || []),
      ),
      resources:
        freshness === 'Stale'
          ? undefined
          : (resources ?? []).flatMap(({ resource, responseKind, scope, verbs }) =>
              // An entry without a kind exists only to carry subresources.
              responseKind?.kind
                ? { kind: responseKind.kind, plural: resource, namespaced: scope === 'Namespaced', verbs: verbs ?? [] }
                : [],
            ),
    })),
  );
}

type ServerVersion = Pick<Discovery, 'kubeVersion' | 'majorMinor'>;

/** `versions` lists each group's versions in order of preference. */
function index(server: ServerVersion, versions: GroupVersion[]): Discovery {
  const resources = versions.flatMap(({ group, version, resources = [] }) =>
    resources.map((resource) => ({ group, version, apiVersion: apiVersionOf({ group, version }), ...resource })),
  );
  const byVersion = new Map<string, ApiResource>();
  const byGroup = new Map<string, ApiResource>();
  for (const resource of resources.toReversed()) {
    byVersion.set(`${resource.apiVersion} ${resource.kind}`, resource);
    byGroup.set(`${resource.group} ${resource.kind}`, resource);
  }
  return {
    ...server,
    groupVersions: versions.filter((it) => it.resources).map(apiVersionOf),
    unavailable: versions.filter((it) => !it.resources).map(apiVersionOf),
    resources,
    kinds: versions.flatMap((it) =>
      [...(it.resources ?? []).map(({ kind }) => kind), ...(it.subresourceKinds ?? [])].map(
        (kind) => `${apiVersionOf(it)}/${kind}`,
      ),
    ),
    find: (apiVersion, kind) => byVersion.get(`${apiVersion} ${kind}`),
    findPreferred: (group, kind) => byGroup.get(`${group} ${kind}`),
  };
}

/** Fetches discovery, and shares each fetch among those who may use it. */
export class Discoverer {
  /** The newest view that has arrived. */
  known: Discovery | undefined;
  private readonly transport: Transport;
  private readonly identity: Call['headers'];
  private readonly unchanged = new Map<string, { etag: string; versions: GroupVersion[] }>();
  private running: Promise<Discovery> | undefined;
  private queued: Promise<Discovery> | undefined;

  constructor(transport: Transport, identity: Call['headers']) {
    this.transport = transport;
    this.identity = identity;
  }

  current(): Promise<Discovery> {
    return this.known ? Promise.resolve(this.known) : (this.running ?? this.refresh());
  }

  /** A fetch that is under way may predate the caller's change, so callers who find one share the next. */
  refresh(): Promise<Discovery> {
    if (!this.running) {
      this.running = this.fetch().finally(() => {
        this.running = undefined;
      });
      return this.running;
    }
    const next = (): Promise<Discovery> => {
      this.queued = undefined;
      return this.running ?? this.refresh();
    };
    this.queued ??= this.running.then(next, next);
    return this.queued;
  }

  private async fetch(): Promise<Discovery> {
    try {
      const [server, core, groups] = await Promise.all([this.version(), this.root('/api'), this.root('/apis')]);
      this.known = index(server, [...core, ...groups]);
      return this.known;
    } catch (error) {
      throw hasStatus(error, 404) ? notKubernetes(this.transport.server, action) : error;
    }
  }

  private get(path: string, headers?: Call['headers'], timing?: Call['timing']) {
    return this.transport.request({ action, method: 'GET', path, headers: { ...this.identity, ...headers }, timing });
  }

  private async version(): Promise<ServerVersion> {
    const { gitVersion, major, minor } = this.transport.parse<Record<string, string | undefined>>(
      (await this.get('/version')).body,
      action,
    );
    if (typeof gitVersion !== 'string') throw notKubernetes(this.transport.server, action);
    return { kubeVersion: gitVersion, majorMinor: major && minor ? `${major}.${minor}` : undefined };
  }

  private async root(path: string): Promise<GroupVersion[]> {
    const before = this.unchanged.get(path);
    const reply = await this.get(path, { accept: aggregated, ...(before && { 'if-none-match': before.etag }) }).catch(
      (error) => {
        if (before && hasStatus(error, 304)) return before;
        throw error;
      },
    );
    if ('versions' in reply) return reply.versions;
    const root = this.transport.parse<Root>(reply.body, action);
    if (root.kind !== 'APIGroupDiscoveryList') return this.fromLegacy(path, root);
    const versions = fromAggregated(root);
    if (reply.headers.etag) this.unchanged.set(path, { etag: reply.headers.etag, versions });
    return versions;
  }

  /** Servers before Kubernetes 1.27 list only the groups, and each version takes a request of its own. */
  private fromLegacy(path: string, { versions, groups }: Root): Promise<GroupVersion[]> {
    const listed = groups?.flatMap(({ name, versions, preferredVersion }) => {
      const preferredFirst = new Set([preferredVersion ?? [], versions].flat().map((it) => it.version));
      return Array.from(preferredFirst, (version) => ({ group: name, version }));
    });
    const all = listed ?? versions?.map((version) => ({ group: '', version }));
    if (!all) throw notKubernetes(this.transport.server, action);
    // One add-on's API being down must not hold up everything else.
    const timing = {
      patienceMs: this.transport.timing.patienceMs / 30,
      silenceMs: this.transport.timing.silenceMs / 7,
    };
    return mapLimited(all, 32, async (entry) => {
      try {
        const reply = await this.get(`${path}/${apiVersionOf(entry)}`, undefined, entry.group ? timing : undefined);
        const listed = this.transport.parse<ResourceList>(reply.body, action).resources ?? [];
        const resources = listed
          .filter(({ name }) => !name.includes('/'))
          .map(({ name, kind, namespaced, verbs }) => ({ kind, plural: name, namespaced, verbs: verbs ?? [] }));
        return {
          ...entry,
          resources,
          subresourceKinds: listed.filter(({ name }) => name.includes('/')).map(({ kind }) => kind),
        };
      } catch (error) {
        this.transport.closed.throwIfAborted();
        if (!entry.group || hasStatus(error, 401)) throw error;
        return { ...entry, resources: undefined };
      }
    });
  }
}

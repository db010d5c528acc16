import type { OutgoingHttpHeaders } from 'node:http';
import type { Duplex } from 'node:stream';
import { DavitError } from '../base/error.ts';
import { stringifyJson, valueAt } from '../base/json.ts';
import { unicodeEscape } from '../base/text.ts';
import { warningsOf } from '../base/warning-header.ts';
import { Discoverer } from './discovery.ts';
import { type ApiError, hasStatus } from './errors.ts';
import { type Collection, collectionPath, objectPath, type Query, queryString, wellKnownKinds } from './paths.ts';
import { describeRef, groupOf, refOf } from './refs.ts';
import { notKubernetes } from './replies.ts';
import type { Impersonation } from './settings.ts';
import type { Call, Reply, Transport } from './transport.ts';
import type {
  ApplyOptions,
  CallOptions,
  DeleteOptions,
  Discovery,
  Kube,
  KubeObject,
  LogOptions,
  ObjectList,
  ObjectRef,
  PatchType,
  Selection,
  WatchOptions,
  WriteOptions,
} from './types.ts';
import { unlessAborted } from './waiting.ts';
import { runWatch } from './watch.ts';

type Kind = Pick<ObjectRef, 'apiVersion' | 'kind'>;

/** A request about one object. */
interface ObjectCall extends Pick<Call, 'method' | 'body' | 'atMostOnce' | 'isUrgent' | 'signal'> {
  verb: string;
  contentType?: string;
  accept?: string;
  subresource?: string;
  query?: Query;
  onWarning?: WriteOptions['onWarning'];
}

interface Page extends ObjectList {
  next: string | undefined;
}

const defaultPageSize = 500;

const patchTypes: Record<PatchType, string> = {
  json: 'application/json-patch+json',
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
};

/** An add-on's API may not know the short form, so whole objects are accepted too. */
const metadataAs = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

function impersonationHeaders({ user, uid, groups = [], extra = {} }: Impersonation): OutgoingHttpHeaders {
  // Node writes a header one byte a character, and the server reads it as UTF-8.
  const bytes = (text: string): string => {
    if (text.trim() && !/[\0-\x1f\x7f]/.test(text)) return Buffer.from(text).toString('latin1');
    throw new DavitError('invalid-name', `cannot impersonate ${JSON.stringify(text)}`);
  };
  const headers: OutgoingHttpHeaders = { 'impersonate-user': bytes(user) };
  if (uid) headers['impersonate-uid'] = bytes(uid);
  if (groups.length > 0) headers['impersonate-group'] = groups.map(bytes);
  for (const [key, values] of Object.entries(extra)) {
    const name = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
    headers[`impersonate-extra-${name}`] = values.map(bytes);
  }
  return headers;
}

function notServed(discovery: Discovery, { apiVersion, kind }: Kind): DavitError {
  if (discovery.unavailable.includes(apiVersion))
    return new DavitError('api-unavailable', `the cluster's ${apiVersion} API, for ${kind}, is not answering`, {
      hint: '`kubectl get apiservices` shows which service is down.',
    });
  const other = discovery.findPreferred(groupOf(apiVersion), kind);
  return new DavitError('kind-not-served', `the cluster does not serve ${kind} in ${apiVersion}`, {
    hint: other ? `It serves ${kind} in ${other.apiVersion}.` : 'Install its CustomResourceDefinition first.',
  });
}

/** A JSON patch that adds to a list, or takes from one, does so again when repeated, unless a guard stops it. */
function isRepeatable(patch: unknown): boolean {
  const steps = patch as { op: string; path: string; from?: string }[];
  if (steps.some(({ op, path }) => op === 'test' || path === '/metadata/resourceVersion')) return true;
  return steps.every(({ op, path, from }) => op === 'replace' || (!from && !/\/(\d+|-)$/.test(path)));
}

/** Some kinds answer a deletion with the object's last state even though it is gone. */
function lingers(reply: KubeObject): boolean {
  if (!reply.metadata?.deletionTimestamp) return false;
  return valueAt(reply, 'metadata', 'deletionGracePeriodSeconds') !== 0 || Boolean(reply.metadata.finalizers?.length);
}

function label(object: KubeObject, { apiVersion, kind }: Kind): KubeObject {
  object.apiVersion = apiVersion;
  object.kind = kind;
  return object;
}

function describeSelection({ kind, namespace }: Selection): string {
  return namespace ? `${kind} objects in ${namespace}` : `${kind} objects`;
}

export class Client implements Kube {
  readonly server: string;
  readonly namespace: string;
  private readonly transport: Transport;
  private readonly identity: OutgoingHttpHeaders;
  private readonly discoverer: Discoverer;

  constructor(transport: Transport, namespace: string, impersonation?: Impersonation, discoverer?: Discoverer) {
    this.server = transport.server;
    this.namespace = namespace;
    this.transport = transport;
    this.identity = impersonation ? impersonationHeaders(impersonation) : {};
    this.discoverer = discoverer ?? new Discoverer(transport, this.identity);
  }

  impersonate(user: string): Kube {
    return new Client(this.transport, this.namespace, { user }, this.discoverer);
  }

  close(): void {
    this.transport.close();
  }

  discover({ refresh, signal }: CallOptions & { refresh?: boolean } = {}): Promise<Discovery> {
    return unlessAborted(refresh ? this.discoverer.refresh() : this.discoverer.current(), signal);
  }

  async get(ref: ObjectRef, options: CallOptions & { metadataOnly?: boolean } = {}): Promise<KubeObject | undefined> {
    const accept = options.metadataOnly ? metadataAs('PartialObjectMetadata') : undefined;
    try {
      const reply = await this.call(ref, { verb: 'read', method: 'GET', accept, signal: options.signal });
      return label(this.objectIn(reply, ref), ref);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async list(selection: Selection, { signal }: CallOptions = {}, noOlderThan?: string): Promise<ObjectList> {
    let page = await this.page(selection, { limit: defaultPageSize, resourceVersion: noOlderThan }, signal);
    const { items, resourceVersion } = page;
    while (page.next) {
      try {
        page = await this.page(selection, { limit: defaultPageSize, continue: page.next }, signal);
      } catch (error) {
        if (!hasStatus(error, 410)) throw error;
        // The snapshot is gone. A list in one piece is consistent and cannot expire.
        const { next: _, ...whole } = await this.page(selection, {}, signal);
        return whole;
      }
      for (const item of page.items) items.push(item);
    }
    return { items, resourceVersion };
  }

  async *pages(selection: Selection, options: CallOptions & { pageSize?: number } = {}): AsyncGenerator<ObjectList> {
    const fetch = (token: string | undefined): Promise<Page> =>
      this.page(selection, { limit: options.pageSize ?? defaultPageSize, continue: token }, options.signal);
    let token: string | undefined;
    let first: string | undefined;
    const seen = new Set<string>();
    const keyOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;
    // The earlier pages are already with the caller, so an expired list goes on in a newer snapshot: from the same
    // key if the server offers that, or else in one piece without what was seen.
    const resume = async (error: unknown): Promise<Page> => {
      if (!token || !hasStatus(error, 410)) throw error;
      if (error.continueToken) return fetch(error.continueToken);
      const whole = await this.page(selection, {}, options.signal);
      return { ...whole, items: whole.items.filter((item) => !seen.has(keyOf(item))) };
    };
    do {
      const { items, resourceVersion, next }: Page = await fetch(token).catch(resume);
      // A watch must start from the oldest snapshot to miss nothing.
      first ??= resourceVersion;
      if (next) for (const item of items) seen.add(keyOf(item));
      yield { items, resourceVersion: first };
      token = next;
    } while (token);
  }

  async create(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    // Each try would get another generated name.
    const atMostOnce = !object.metadata.name && !options.dryRun && Boolean(object.metadata.generateName);
    const call = { verb: 'create', method: 'POST', atMostOnce };
    return this.objectIn(await this.write(refOf(object), call, object, options), refOf(object));
  }

  async replace(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const ref = refOf(object);
    return this.objectIn(await this.write(ref, { verb: 'update', method: 'PUT' }, object, options), ref);
  }

  async apply(object: KubeObject, options: ApplyOptions = {}): Promise<{ object: KubeObject; created: boolean }> {
    const ref = refOf(object);
    const contentType = 'application/apply-patch+yaml';
    const call = { verb: 'apply', method: 'PATCH', contentType, query: { force: options.force } };
    // An apply refuses unknown fields anyway. Validation would parse it again only to look for repeated keys.
    const reply = await this.write(ref, call, object, { fieldValidation: 'Ignore', ...options });
    return { object: this.objectIn(reply, ref), created: reply.status === 201 };
  }

  async patch(ref: ObjectRef, type: PatchType, patch: unknown, options: WriteOptions = {}): Promise<KubeObject> {
    const atMostOnce = type === 'json' && !isRepeatable(patch);
    const call = { verb: 'patch', method: 'PATCH', contentType: patchTypes[type], atMostOnce };
    return this.objectIn(await this.write(ref, call, patch, options), ref);
  }

  async delete(ref: ObjectRef, options: DeleteOptions = {}): Promise<'deleted' | 'deleting' | 'absent'> {
    const { uid, resourceVersion, propagation = 'Background', gracePeriodSeconds, dryRun, signal, onWarning } = options;
    const body = stringifyJson({
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      propagationPolicy: propagation,
      gracePeriodSeconds,
      preconditions: { uid, resourceVersion },
      // The server reads a deletion's options from the body alone when there is one.
      dryRun: dryRun ? ['All'] : undefined,
    });
    const query = { dryRun: dryRun && 'All' };
    try {
      const reply = await this.call(ref, { verb: 'delete', method: 'DELETE', body, query, signal, onWarning });
      // An add-on's API may answer with no body at all.
      if (!reply.body) return reply.status === 202 ? 'deleting' : 'deleted';
      return lingers(this.transport.parse(reply.body, `delete ${describeRef(ref)}`)) ? 'deleting' : 'deleted';
    } catch (error) {
      if (hasStatus(error, 404)) return 'absent';
      if (hasStatus(error, 409) && /\bUID in (the )?precondition/.test(error.serverMessage)) return 'absent';
      throw error;
    }
  }

  watch(selection: Selection, options: WatchOptions): Promise<void> {
    const { labelSelector, fieldSelector, metadataOnly } = selection;
    const { signal } = options;
    const { watchSeconds } = this.transport.timing;
    const action = `watch ${describeSelection(selection)}`;
    const headers = metadataOnly ? { ...this.identity, accept: metadataAs('PartialObjectMetadata') } : this.identity;
    const query = {
      watch: true,
      allowWatchBookmarks: true,
      timeoutSeconds: watchSeconds,
      labelSelector,
      fieldSelector,
    };
    const open = (resourceVersion: string) =>
      this.withCollection(selection, signal, (collection) => {
        const path = collectionPath(collection, selection.namespace) + queryString({ ...query, resourceVersion });
        // The watch tries again by itself, and a caller that wants to hear of trouble must not wait for that news.
        const timing = { silenceMs: watchSeconds * 1250, ...(options.onConnection && { patienceMs: 1000 }) };
        return this.transport.stream({ action, method: 'GET', path, headers, timing, signal });
      });
    const list = (): Promise<ObjectList> => this.list(selection, { signal }, options.listsFromCache ? '0' : undefined);
    return runWatch(this.transport, { action, list, open, label: (object) => label(object, selection) }, options);
  }

  async logs(namespace: string, pod: string, options: LogOptions = {}): Promise<string> {
    const { container, tailLines, previous, signal } = options;
    const query = { container, tailLines, previous };
    const call = { verb: 'read the log of', method: 'GET', subresource: 'log', accept: '*/*', query, signal };
    return (await this.call({ apiVersion: 'v1', kind: 'Pod', namespace, name: pod }, call)).body;
  }

  async connectToPod(namespace: string, pod: string, port: number, { signal }: CallOptions = {}): Promise<Duplex> {
    const { openPortForward } = await import('./port-forward.ts');
    const path = objectPath(wellKnownKinds['v1 Pod'] as Collection, namespace, pod, 'portforward');
    return openPortForward(this.transport, {
      action: `forward to port ${port} of ${describeRef({ apiVersion: 'v1', kind: 'Pod', namespace, name: pod })}`,
      method: 'GET',
      path: path + queryString({ ports: port }),
      headers: this.identity,
      signal,
    });
  }

  private async discoverKind(kind: Kind, refresh: boolean, signal: AbortSignal | undefined): Promise<Collection> {
    const discovery = await this.discover({ refresh, signal });
    const found = discovery.find(kind.apiVersion, kind.kind);
    if (found) return found;
    if (refresh) throw notServed(discovery, kind);
    return this.discoverKind(kind, true, signal);
  }

  /** Runs a request against a kind's collection, and tells a missing object from a kind that is no longer there. */
  private async withCollection<T>(
    kind: Kind,
    signal: AbortSignal | undefined,
    send: (collection: Collection) => Promise<T>,
  ): Promise<T> {
    const collection =
      wellKnownKinds[`${kind.apiVersion} ${kind.kind}`] ??
      this.discoverer.known?.find(kind.apiVersion, kind.kind) ??
      (await this.discoverKind(kind, this.discoverer.known !== undefined, signal));
    try {
      return await send(collection);
    } catch (error) {
      if (!hasStatus(error, 404) || blamesObject(error)) throw error;
      const current = await this.discoverKind(kind, true, signal);
      if (current.plural === collection.plural && current.namespaced === collection.namespaced) throw error;
      return send(current);
    }
  }

  private async call(ref: ObjectRef, call: ObjectCall): Promise<Reply> {
    const { verb, method, body, subresource, query = {}, atMostOnce, isUrgent, signal } = call;
    const headers = { ...this.identity };
    if (call.accept) headers.accept = call.accept;
    if (body !== undefined) headers['content-type'] = call.contentType ?? 'application/json';
    const reply = await this.withCollection(ref, signal, (collection) => {
      const namespace = collection.namespaced ? ref.namespace || this.namespace : '';
      const target =
        method === 'POST' && !subresource
          ? collectionPath(collection, namespace)
          : objectPath(collection, namespace, ref.name, subresource);
      const action = `${verb} ${describeRef({ ...ref, namespace, name: ref.name ?? '(unnamed)' })}`;
      const path = target + queryString(query);
      return this.transport.request({
        action,
        method,
        path,
        headers,
        body,
        resource: collection.plural,
        atMostOnce,
        isUrgent,
        signal,
      });
    });
    if (call.onWarning) for (const text of warningsOf(reply.headers.warning)) call.onWarning(text);
    return reply;
  }

  private write(ref: ObjectRef, call: ObjectCall, content: unknown, options: WriteOptions): Promise<Reply> {
    const { fieldManager = 'helm', fieldValidation, dryRun, subresource, isUrgent, signal, onWarning } = options;
    const query = { fieldManager, fieldValidation, dryRun: dryRun && 'All', ...call.query };
    const accept = options.metadataOnly ? metadataAs('PartialObjectMetadata') : undefined;
    return this.call(ref, { ...call, body: bodyOf(content), accept, query, subresource, isUrgent, signal, onWarning });
  }

  private objectIn(reply: Reply, ref: ObjectRef): KubeObject {
    const action = `read ${describeRef(ref)}`;
    const object = this.transport.parse<KubeObject>(reply.body, action);
    if (!object.metadata) throw notKubernetes(this.server, action);
    return object;
  }

  private async page(selection: Selection, paging: Query, signal: AbortSignal | undefined): Promise<Page> {
    const { labelSelector, fieldSelector, metadataOnly } = selection;
    const action = `list ${describeSelection(selection)}`;
    const headers = metadataOnly
      ? { ...this.identity, accept: metadataAs('PartialObjectMetadataList') }
      : this.identity;
    const query = queryString({ labelSelector, fieldSelector, ...paging });
    const reply = await this.withCollection(selection, signal, (collection) => {
      const path = collectionPath(collection, selection.namespace) + query;
      return this.transport.request({ action, method: 'GET', path, headers, signal });
    });
    type List = {
      kind?: string;
      items?: KubeObject[] | null;
      metadata?: { resourceVersion?: string; continue?: string };
    };
    const { kind, items, metadata } = this.transport.parse<List>(reply.body, action);
    // A server that hands back the token that it was given would be asked for ever.
    if (!metadata || kind === 'Status' || (metadata.continue && metadata.continue === paging.continue))
      throw notKubernetes(this.server, action);
    return {
      items: (items ?? []).map((item) => label(item, selection)),
      resourceVersion: metadata.resourceVersion ?? '',
      next: metadata.continue || undefined,
    };
  }
}

/** A 404 names the object, or its namespace, when the kind itself is served. */
function blamesObject(error: ApiError): boolean {
  return Boolean(error.blamed.name);
}

/** The server reads an apply as YAML, which forbids or folds these characters unless they are escaped. */
function bodyOf(content: unknown): string {
  return stringifyJson(content).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape);
}

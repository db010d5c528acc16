import type { Duplex } from 'node:stream';
import type { JsonObject } from '../base/json.ts';

interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager: string;
  operation: 'Apply' | 'Update';
  apiVersion: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
  subresource?: string;
}

export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

/** Names one object. The namespace is ignored for a cluster-scoped kind. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** Names a set of objects. Without a namespace it spans the cluster. */
export interface Selection {
  apiVersion: string;
  kind: string;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Fetch `metadata` alone. The objects still carry this selection's `apiVersion` and `kind`. */
  metadataOnly?: boolean;
}

export interface ApiResource {
  group: string;
  version: string;
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  verbs: string[];
}

export interface Discovery {
  /** The server's `gitVersion`. */
  readonly kubeVersion: string;
  /** As the server reports them, so the minor may end in `+`. */
  readonly majorMinor: string | undefined;
  readonly groupVersions: readonly string[];
  readonly resources: readonly ApiResource[];
  /** Each kind as `apiVersion/Kind`, with those of subresources, such as `apps/v1/Scale`. */
  readonly kinds: readonly string[];
  /** Group versions whose server did not answer. Their kinds are unknown, which is not the same as gone. */
  readonly unavailable: readonly string[];
  find(apiVersion: string, kind: string): ApiResource | undefined;
  /** The kind in the most preferred version that serves it. */
  findPreferred(group: string, kind: string): ApiResource | undefined;
}

export interface CallOptions {
  signal?: AbortSignal;
}

export interface WriteOptions extends CallOptions {
  dryRun?: boolean;
  /** Default: `helm`. */
  fieldManager?: string;
  fieldValidation?: 'Ignore' | 'Warn' | 'Strict';
  subresource?: string;
  /** The reply need hold only `metadata`. */
  metadataOnly?: boolean;
  /** Goes before the requests that wait for their turn, as the renewal of a lock must. */
  isUrgent?: boolean;
  /** Receives each `Warning` header of the reply. */
  onWarning?: (text: string) => void;
}

export interface ApplyOptions extends WriteOptions {
  /** Take over fields that another manager owns. */
  force?: boolean;
}

export type PatchType = 'merge' | 'strategic' | 'json';

export interface DeleteOptions extends CallOptions {
  /** Delete only this incarnation of the object. */
  uid?: string;
  /** Delete only this version of the object: another one is a conflict. */
  resourceVersion?: string;
  /** Default: `Background`. */
  propagation?: 'Background' | 'Foreground' | 'Orphan';
  gracePeriodSeconds?: number;
  dryRun?: boolean;
  /** Receives each `Warning` header of the reply. */
  onWarning?: (text: string) => void;
}

export interface ObjectList {
  items: KubeObject[];
  resourceVersion: string;
}

export interface WatchEvent {
  type: 'added' | 'modified' | 'deleted';
  object: KubeObject;
}

export interface WatchOptions {
  signal: AbortSignal;
  /** Start after this resource version. Without it the watch starts with a list. */
  from?: string;
  /** List from the API server's cache, which spares etcd a scan. It may lag, and the events then make up for that. */
  listsFromCache?: boolean;
  /** The whole current set: at the start unless `from` is given, and again whenever the watch had expired. */
  onList(items: KubeObject[]): void;
  onEvent(event: WatchEvent): void;
  /** Told why a try at listing or watching failed, though another will follow, and `undefined` when one works. */
  onConnection?(failure: unknown): void;
}

export interface LogOptions extends CallOptions {
  container?: string;
  tailLines?: number;
  previous?: boolean;
}

/**
 * The API server. Passing failures (throttling, server errors, dropped connections) are retried per request; the rest
 * reject with an `ApiError`. A retried write may have landed the first time, so `create` can report that the object
 * exists, and `replace` a conflict, against the caller's own write.
 */
export interface Kube {
  readonly server: string;
  /** The namespace of the kubeconfig's context. */
  readonly namespace: string;
  /** Fetched once and shared. `refresh` gives a view no older than the call. */
  discover(options?: CallOptions & { refresh?: boolean }): Promise<Discovery>;
  /** Undefined if the object does not exist. */
  get(ref: ObjectRef, options?: CallOptions & { metadataOnly?: boolean }): Promise<KubeObject | undefined>;
  /** Every page together. Items carry their `apiVersion` and `kind`. */
  list(selection: Selection, options?: CallOptions): Promise<ObjectList>;
  /** Page by page, for callers that stop early or must not hold everything. */
  pages(selection: Selection, options?: CallOptions & { pageSize?: number }): AsyncIterable<ObjectList>;
  create(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  replace(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  /** Server-side apply. `created` is true if the object did not exist before the try that was answered. */
  apply(object: KubeObject, options?: ApplyOptions): Promise<{ object: KubeObject; created: boolean }>;
  patch(ref: ObjectRef, type: PatchType, patch: unknown, options?: WriteOptions): Promise<KubeObject>;
  /** `absent` if it did not exist or had another UID, `deleting` if it lingers for finalizers or a grace period. */
  delete(ref: ObjectRef, options?: DeleteOptions): Promise<'deleted' | 'deleting' | 'absent'>;
  /** Resolves on abort. Rejects only for what retrying cannot mend, such as missing rights or a vanished kind. */
  watch(selection: Selection, options: WatchOptions): Promise<void>;
  logs(namespace: string, pod: string, options?: LogOptions): Promise<string>;
  /** One connection to a port of a pod. */
  connectToPod(namespace: string, pod: string, port: number, options?: CallOptions): Promise<Duplex>;
  /** A client that acts as another user, sharing this one's connections and discovery. */
  impersonate(user: string): Kube;
  /** Ends the connections, so the process can exit. */
  close(): void;
}

import { DavitError } from '../base/error.ts';
import { isObject } from '../base/json.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import type { LiveReader } from '../release/cluster/live-reader.ts';
import type { Session } from '../release/session.ts';
import type { ChartSource, ChartStore, LoadOptions } from '../source/types.ts';
import type { Resource } from '../spec/resources.ts';

type DataKind = 'ConfigMap' | 'Secret';

/** A ConfigMap or Secret as it was read. */
export interface DataRead {
  ref: ObjectRef;
  /** The only key that matters, if there is one. */
  key: string | undefined;
  object: KubeObject | undefined;
}

/** A chart from a source that may give another one later. */
export interface ChartRead {
  source: ChartSource;
  options: LoadOptions;
  digest: string;
  intervalMs: number;
}

/** What a controller has to tell, and wants to hear. */
interface Supervision {
  onData?: (read: DataRead) => void;
  onChart?: (read: ChartRead) => void;
  /** The keys of the releases whose objects are live, though their record is gone. */
  lostRecords?: ReadonlySet<string>;
  /** The controller goes on to repair each release and check its health. */
  willInspect?: boolean;
  /** No hook can be created there any more. */
  isNamespaceTerminating?: boolean;
  /** The controller's service account, for a resource that has the controller's rights. */
  ownAccount?: string;
  /** Works as another account of the resource's namespace. */
  actAs?: <T>(user: string, work: (session: Session) => Promise<T>) => Promise<T>;
  /** For a chart in an image, which does not pass through `charts`. */
  allowedSources?: readonly string[];
}

export interface Peer {
  resource: Resource;
  references: References;
}

/** How a resource reaches the things that it names. */
export interface References extends Supervision {
  /** The resource's namespace, which is the only one that its references may name. */
  namespace: string;
  charts: ChartStore;
  /** Where a path of the resource leads. */
  locate(path: string): string;
  readFile(path: string): Buffer | undefined;
  /** ConfigMaps and Secrets that came with the resource. They are read instead of the cluster's. */
  objects?: readonly KubeObject[];
  /** Every resource of the same run, this one included. Absent in a controller. */
  peers?: readonly Peer[];
  /** Absent where there is no cluster. */
  read?: LiveReader;
  /** Told, where there is no cluster, what had to be done without. */
  onUnreadable?: (warning: string) => void;
  /** What the selectors of an Addon see as `KubeProvider`. */
  cloudProvider?: string;
  /** Stands in for the server's version where there is no cluster. */
  kubeVersion?: string;
  /** Lets a values schema refer to URLs. */
  downloadSchema?: (url: string) => Promise<Buffer>;
  /** Davit's image, for a Job whose resource names none. */
  jobImage?: string;
  signal?: AbortSignal;
}

export function referenceNotFound(what: string): DavitError {
  return new DavitError('reference-not-found', `${what} does not exist`);
}

export function objectAtHand({ objects, namespace }: References, kind: DataKind, name: string): KubeObject | undefined {
  return objects?.findLast(
    (object) => object.kind === kind && object.metadata.name === name && object.metadata.namespace === namespace,
  );
}

/** The content of a ConfigMap or Secret by key, or undefined if the object does not exist. */
export async function readData(
  references: References,
  kind: DataKind,
  name: string,
  onlyKey?: string,
): Promise<Map<string, Buffer> | undefined> {
  const { read, namespace } = references;
  const atHand = objectAtHand(references, kind, name);
  if (!atHand && !read)
    throw new DavitError('needs-cluster', `the ${kind} ${namespace}/${name} cannot be read without a cluster`);
  const ref = { apiVersion: 'v1', kind, namespace, name };
  const object = atHand ?? (await read?.(ref));
  references.onData?.({ ref, key: onlyKey, object });
  const entries = (map: unknown, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(isObject(map) ? map : {}).map(([key, text]) => [key, Buffer.from(text as string, encoding)]);
  return (
    object &&
    new Map([
      ...entries(object.data, kind === 'Secret' ? 'base64' : 'utf8'),
      ...entries(object.binaryData, 'base64'),
      ...entries(object.stringData, 'utf8'),
    ])
  );
}

import { DavitError } from '../base/error.ts';
import { isObject } from '../base/json.ts';
import type { LiveReader } from '../release/cluster/live-reader.ts';
import type { ChartStore } from '../source/types.ts';

export type DataKind = 'ConfigMap' | 'Secret';

/** How a resource reaches the things that it names. */
export interface References {
  /** The resource's namespace, which is the only one that its references may name. */
  namespace: string;
  charts: ChartStore;
  /** Where a path of the resource leads. */
  locate(path: string): string;
  readFile(path: string): Buffer | undefined;
  /** Absent where there is no cluster. */
  read?: LiveReader;
  /** Told, where there is no cluster, what had to be done without. */
  onUnreadable?: (warning: string) => void;
  /** Lets a values schema refer to URLs. */
  downloadSchema?: (url: string) => Promise<Buffer>;
  signal?: AbortSignal;
}

export function referenceNotFound(what: string): DavitError {
  return new DavitError('reference-not-found', `${what} does not exist`);
}

/** The content of a ConfigMap or Secret by key, or undefined if the object does not exist. */
export async function readData(
  references: References,
  kind: DataKind,
  name: string,
): Promise<Map<string, Buffer> | undefined> {
  const { read, namespace } = references;
  if (!read) throw new DavitError('needs-cluster', `the ${kind} ${namespace}/${name} cannot be read without a cluster`);
  const object = await read({ apiVersion: 'v1', kind, namespace, name });
  const entries = (map: unknown, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(isObject(map) ? map : {}).map(([key, text]) => [key, Buffer.from(text as string, encoding)]);
  return (
    object &&
    new Map([...entries(object.data, kind === 'Secret' ? 'base64' : 'utf8'), ...entries(object.binaryData, 'base64')])
  );
}

import { DavitError } from '../base/error.ts';
import { stringifyJson, textAt, tryParseJson, valueAt } from '../base/json.ts';
import { toBase64 } from '../base/text.ts';
import { hasStatus } from '../kube/errors.ts';
import { describeRef, refOf } from '../kube/refs.ts';
import type { Kube, KubeObject, ObjectRef, Selection } from '../kube/types.ts';
import { secretRef } from '../release/records/secret.ts';
import { sha256 } from '../source/digest.ts';
import { apiGroup } from '../spec/fields.ts';
import type { SecretContent } from './locked-secret.ts';

export interface Place {
  namespace: string;
  name: string;
}

const format = 1;
export const storesLabel = `${apiGroup}/stores`;
const mostAttempts = 50;

export function storedRef(sort: string, { namespace, name }: Place): ObjectRef {
  const full = `davit.${sort}.${name}`;
  return secretRef(namespace, full.length > 253 ? `davit.${sort}.${sha256(name)}` : full);
}

export function encodeStored(sort: string, content: unknown): SecretContent {
  const record = toBase64(stringifyJson({ format, content }));
  return { type: `${apiGroup}/${sort}`, labels: { [storesLabel]: sort }, data: { record } };
}

/** Without a namespace, those of the whole cluster. */
export function storedSelection(sort: string, namespace: string | undefined): Selection {
  return { apiVersion: 'v1', kind: 'Secret', namespace, labelSelector: `${storesLabel}=${sort}` };
}

function repairHint({ metadata }: KubeObject): string {
  return metadata.labels?.[storesLabel] === 'app'
    ? "Restore it from a backup. Do not delete it: it has the only copy of the App's passwords."
    : 'Delete it and apply again, which adopts the running releases.';
}

export function decodeStored<T>(secret: KubeObject): T {
  const document = tryParseJson(Buffer.from(textAt(secret, 'data', 'record') ?? '', 'base64'));
  const [written, content] = [valueAt(document, 'format'), valueAt(document, 'content')];
  if (written === format && content) return content as T;
  const isNewer = typeof written === 'number' && written > format;
  const fault = isNewer ? 'was written by a newer Davit' : 'is damaged';
  throw new DavitError('unreadable-record', `${describeRef(refOf(secret))} ${fault}`, {
    hint: isNewer ? 'Upgrade Davit.' : repairHint(secret),
  });
}

/** Documents of one sort, each in a Secret, since settings and addresses may hold passwords. */
export class Stored<T> {
  readonly #kube: Kube;
  readonly #sort: string;
  readonly #call: { signal?: AbortSignal };

  constructor(kube: Kube, sort: string, signal: AbortSignal | undefined) {
    this.#kube = kube;
    this.#sort = sort;
    this.#call = { signal };
  }

  async read(place: Place): Promise<T | undefined> {
    const secret = await this.#kube.get(storedRef(this.#sort, place), this.#call);
    return secret && decodeStored(secret);
  }

  async list(namespace: string): Promise<T[]> {
    const selection = storedSelection(this.#sort, namespace);
    return (await this.#kube.list(selection, this.#call)).items.map((secret) => decodeStored<T>(secret));
  }

  /**
   * Replaces a document by what `change` makes of it, undefined being none. `change` runs again if another run wrote
   * in between, and an unchanged document is not written.
   */
  async update<R extends T | undefined>(
    place: Place,
    change: (content: T | undefined, secret: KubeObject | undefined) => R | Promise<R>,
  ): Promise<R> {
    const ref = storedRef(this.#sort, place);
    for (let attempt = 1; ; attempt++) {
      const secret = await this.#kube.get(ref, this.#call);
      const before = secret && decodeStored<T>(secret);
      const after = await change(before, secret);
      if (stringifyJson(after) === stringifyJson(before)) return after;
      try {
        await this.#write(ref, secret, after);
        return after;
      } catch (error) {
        if (!hasStatus(error, 404, 409) || attempt === mostAttempts) throw error;
        if (!secret && error.status === 404) await this.#createNamespace(place.namespace);
      }
    }
  }

  #write(ref: ObjectRef, secret: KubeObject | undefined, content: T | undefined): Promise<unknown> {
    const resourceVersion = secret?.metadata.resourceVersion;
    if (content === undefined) return this.#kube.delete(ref, { ...this.#call, resourceVersion });
    const { apiVersion, kind, name, namespace } = ref;
    const { labels, type, data } = encodeStored(this.#sort, content);
    const object = { apiVersion, kind, metadata: { name, namespace, resourceVersion, labels }, type, data };
    return secret ? this.#kube.replace(object, this.#call) : this.#kube.create(object, this.#call);
  }

  async #createNamespace(name: string): Promise<void> {
    try {
      await this.#kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }, this.#call);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}

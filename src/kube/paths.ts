import { DavitError } from '../base/error.ts';
import type { ApiResource } from './types.ts';

/** What it takes to address a kind. */
export type Collection = Pick<ApiResource, 'apiVersion' | 'plural' | 'namespaced'>;

/** Kinds that every cluster serves under these names, so their requests need not wait for discovery. */
export const wellKnownKinds: Readonly<Record<string, Collection>> = {
  'v1 ConfigMap': { apiVersion: 'v1', plural: 'configmaps', namespaced: true },
  'v1 Event': { apiVersion: 'v1', plural: 'events', namespaced: true },
  'v1 Namespace': { apiVersion: 'v1', plural: 'namespaces', namespaced: false },
  'v1 Pod': { apiVersion: 'v1', plural: 'pods', namespaced: true },
  'v1 Secret': { apiVersion: 'v1', plural: 'secrets', namespaced: true },
};

/** Servers and proxies decode and tidy a path before they route it, so escaping alone would not make these safe. */
function segment(what: string, text: string): string {
  if (typeof text === 'string' && !/^\.{0,2}$|[/%]|\p{Surrogate}/u.test(text)) return encodeURIComponent(text);
  throw new DavitError('invalid-name', `${JSON.stringify(text ?? '')} is not a valid ${what}`, {
    hint: 'It must be text, not empty, "." or "..", and without "/" or "%".',
  });
}

/** Without a namespace, the path of a namespaced kind spans the cluster. */
export function collectionPath({ apiVersion, plural, namespaced }: Collection, namespace: string | undefined): string {
  const root = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
  return namespaced && namespace
    ? `${root}/namespaces/${segment('namespace', namespace)}/${plural}`
    : `${root}/${plural}`;
}

export function objectPath(collection: Collection, namespace: string, name: string, subresource?: string): string {
  const path = `${collectionPath(collection, namespace)}/${segment('name', name)}`;
  return subresource ? `${path}/${segment('subresource', subresource)}` : path;
}

export type Query = Record<string, string | number | boolean | undefined>;

/** Leaves out what is undefined, false or empty. */
export function queryString(query: Query): string {
  let text = '';
  for (const key in query) {
    const value = query[key];
    if (value || value === 0) text += `${text ? '&' : '?'}${key}=${encodeURIComponent(value)}`;
  }
  return text;
}

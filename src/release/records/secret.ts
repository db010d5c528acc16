import { DavitError } from '../../base/error.ts';
import type { KubeObject, ObjectRef } from '../../kube/types.ts';
import type { ReleaseRef } from '../types.ts';
import type { ReleaseStatus, Revision, RevisionState } from './record.ts';

export const recordType = 'helm.sh/release.v1';
export const stateAnnotation = 'davit.dev/state';
export const lockAnnotation = 'davit.dev/lock';
export const systemLabels = ['name', 'owner', 'status', 'version', 'createdAt', 'modifiedAt'];
const stateFormat = 1;

type RevisionRef = ReleaseRef & { version: number };

export function secretRef(namespace: string, name: string): ObjectRef {
  return { apiVersion: 'v1', kind: 'Secret', namespace, name };
}

export function recordRef({ name, namespace, version }: RevisionRef): ObjectRef {
  return secretRef(namespace, `sh.helm.release.v1.${name}.v${version}`);
}

export function overflowRef({ name, namespace }: ReleaseRef, id: string, part: number): ObjectRef {
  return secretRef(namespace, `dev.davit.overflow.${name}.${id}.${part}`);
}

export function encodeState(state: RevisionState, revision: number): string {
  return JSON.stringify({ format: stateFormat, revision, ...state });
}

/** `secret` is `namespace/name`. */
export function newerFormat(secret: string): DavitError {
  return new DavitError('newer-format', `a newer Davit wrote the Secret ${secret}`, { hint: 'Upgrade Davit.' });
}

function decodeState(text: string | undefined, version: number, secret: string): RevisionState {
  let parsed: RevisionState & { format: number; revision: number };
  try {
    parsed = { ...JSON.parse(text ?? '{}') };
  } catch {
    return {};
  }
  const { format, revision, ...state } = parsed;
  if (format > stateFormat) throw newerFormat(secret);
  // A tool that copies annotations into its next revision must not make that revision look like ours.
  return revision === version ? state : {};
}

/** Undefined for a Secret that merely has Helm's labels. */
export function revisionOf({ metadata }: KubeObject): Revision | undefined {
  const { namespace = '', labels = {}, annotations = {} } = metadata;
  const ref = { name: labels.name ?? '', namespace, version: Number(labels.version) };
  if (labels.owner !== 'helm' || metadata.name !== recordRef(ref).name) return undefined;
  const seconds = Math.max(Number(labels.modifiedAt) || 0, Number(labels.createdAt) || 0);
  return {
    ...ref,
    status: (labels.status ?? 'unknown') as ReleaseStatus,
    uid: metadata.uid ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    createdAt: new Date(metadata.creationTimestamp ?? 0),
    modifiedAt: new Date(seconds * 1000 || (metadata.creationTimestamp ?? 0)),
    labels: Object.fromEntries(Object.entries(labels).filter(([key]) => !systemLabels.includes(key))),
    state: decodeState(annotations[stateAnnotation], ref.version, `${namespace}/${metadata.name}`),
    holder: annotations[lockAnnotation]?.split(' ')[0],
  };
}

/** The value differs at each renewal, so that each one changes the Secret's version. */
export function encodeLock(holder: string): string {
  return `${holder} ${new Date().toISOString()}`;
}

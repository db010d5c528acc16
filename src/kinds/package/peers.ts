import { remembered } from '../../base/once.ts';
import type { PackageResource } from '../../spec/package.ts';
import type { References } from '../references.ts';
import type { PackageRequest } from './instance.ts';

function requestOf(resource: PackageResource, references: References): PackageRequest {
  const { apiVersion, kind, metadata, spec } = resource;
  const { name } = metadata;
  return {
    name,
    spec,
    references,
    manager: { apiVersion, kind, namespace: references.namespace, name, via: 'command' },
  };
}

/** The packages that are declared in the same run. */
export function peerRequests({ peers = [] }: References): PackageRequest[] {
  return peers.flatMap(({ resource, references }) =>
    resource.kind === 'Package' && !resource.spec.suspend ? requestOf(resource, references) : [],
  );
}

const workOfRuns = new WeakMap<object, Map<string, Promise<unknown>>>();

/** Work that several packages of one run may need. The list of peers is what tells one run from another. */
export function oncePerRun<T>({ peers = [] }: References, key: string, work: () => Promise<T>): Promise<T> {
  const done = workOfRuns.get(peers) ?? new Map<string, Promise<unknown>>();
  workOfRuns.set(peers, done);
  return remembered(done, key, work) as Promise<T>;
}

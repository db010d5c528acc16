import type { Manager } from '../release/types.ts';
import type { Resource } from '../spec/resources.ts';
import { expandAddon } from './addon/expand.ts';
import { expandApp } from './app/expand.ts';
import { expandPlatform } from './app/platform.ts';
import { type Expansion, plainGraph } from './expansion.ts';
import { expandCatalog } from './package/catalogs.ts';
import { expandPackage } from './package/expand.ts';
import type { References } from './references.ts';
import { releaseNode } from './release/node.ts';
import { expandStack } from './stack/expand.ts';

export function managerOf(
  { apiVersion, kind, metadata }: Resource,
  { namespace }: References,
  via: Manager['via'],
): Manager {
  return { apiVersion, kind, namespace, name: metadata.name, via };
}

/** Does no I/O: a resource's charts and values are fetched only when its releases need them. */
export function expand(resource: Resource, references: References, via: Manager['via']): Expansion {
  const { metadata } = resource;
  const manager = managerOf(resource, references, via);
  if (resource.kind === 'Addon') return expandAddon({ resource, references, manager });
  if (resource.kind === 'Stack') return expandStack(resource, references, manager);
  if (resource.kind === 'Catalog') return expandCatalog(resource, references);
  if (resource.kind === 'Platform') return expandPlatform(resource, references);
  if (resource.kind === 'App') return expandApp(resource, references, manager);
  if (resource.kind === 'Package')
    return expandPackage({ name: metadata.name, spec: resource.spec, references, manager });
  const place = {
    id: `${references.namespace}/${metadata.name}`,
    dependsOn: [],
    name: resource.spec.releaseName,
    manager,
  };
  return plainGraph([releaseNode(resource.spec, place, references)]);
}

/** The resources that must be ready first, each as `namespace/name`. A name stands for every kind that has it. */
export function dependenciesOf({ spec }: Resource, namespace: string): string[] {
  return spec.dependsOn.map((name) => (name.includes('/') ? name : `${namespace}/${name}`));
}

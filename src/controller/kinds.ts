import { parseDuration } from '../base/duration.ts';
import { type JsonObject, textAt, valueAt } from '../base/json.ts';
import { dependenciesOf, expand } from '../kinds/expand.ts';
import type { Expansion } from '../kinds/expansion.ts';
import type { References } from '../kinds/references.ts';
import type { KubeObject, Selection } from '../kube/types.ts';
import { apiGroup, apiVersion } from '../spec/fields.ts';
import { resourceKinds } from '../spec/kinds.ts';
import { parseResource, type Resource } from '../spec/resources.ts';
import { addonResyncMs, addonTraits } from './addon.ts';
import { appTraits } from './app.ts';
import { standIn } from './remains.ts';
import type { ReleaseStatus, Status } from './status.ts';

export const finalizer = `${apiGroup}/uninstall`;

/** What one object asks for. */
export interface Declaration {
  isSuspended: boolean;
  /** Each as `namespace/name`. */
  dependsOn: string[];
  /** Deploy again this often, though nothing is known to have changed. */
  resyncMs?: number;
  /** Healthy objects are not watched, so their drift waits for the next deploy. */
  ignoresChanges?: boolean;
  expand(references: References): Expansion;
}

/** A kind whose objects the controller turns into releases. */
export interface ManagedKind {
  /** Without a namespace, the controller's choice of one holds. */
  selection: Pick<Selection, 'apiVersion' | 'kind' | 'labelSelector' | 'namespace'>;
  /** The first is added. Any of them asks for an uninstall, and all are removed after it. */
  finalizers: readonly [string, ...string[]];
  /** Whether `dependsOn` can name its objects. */
  isDependency: boolean;
  /** Differs whenever `declare` would. Default: the generation. */
  versionOf?(object: KubeObject): string;
  /** Throws for an object that is invalid. */
  declare(object: KubeObject): Declaration;
  /** For deleting an object whose spec is invalid, or no longer has the release `deployed`. */
  declareRemains?(object: KubeObject, deployed: ReleaseStatus | undefined): Declaration | undefined;
  /** The user that an object's releases are deployed as, even if it is invalid. Undefined is the controller itself. */
  userOf(object: KubeObject): string | undefined;
  /** Replaces `readStatus`, for a kind whose status others may have written. */
  readStatus?(object: KubeObject): Status;
  /** What is stored as `status`. It must keep what `Status` holds, which a restart reads back. */
  presentStatus?(status: Status, object: KubeObject): JsonObject;
}

function resyncMsOf({ kind, spec }: Resource): number | undefined {
  if (kind === 'Addon') return addonResyncMs(spec);
  return kind === 'Catalog' || kind === 'Package' ? parseDuration(spec.interval) : undefined;
}

function declarationFor(resource: Resource, { metadata }: KubeObject): Declaration {
  return {
    isSuspended: valueAt(resource.spec, 'suspend') === true,
    dependsOn: dependenciesOf(resource, metadata.namespace ?? ''),
    resyncMs: resyncMsOf(resource),
    expand: (references) => expand(resource, references, 'controller'),
  };
}

/** Davit's own kinds. Only a resource in `ownNamespace` that names no account gets the controller's rights. */
export function davitKinds(ownNamespace: string): ManagedKind[] {
  const userOf = (object: KubeObject): string | undefined => {
    const { namespace } = object.metadata;
    const account = textAt(object, 'spec', 'serviceAccountName');
    return namespace === ownNamespace && !account
      ? undefined
      : `system:serviceaccount:${namespace}:${account ?? 'default'}`;
  };
  return resourceKinds.map(({ kind }) => ({
    selection: { apiVersion, kind },
    finalizers: [finalizer],
    isDependency: true,
    declare: (object) => declarationFor(parseResource(object), object),
    declareRemains(object, deployed) {
      const resource = standIn(object, deployed);
      return resource && declarationFor(resource, object);
    },
    userOf,
    ...(kind === 'Addon' && addonTraits),
    ...(kind === 'App' && appTraits),
  }));
}

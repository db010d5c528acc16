import { splitApiVersion } from '../base/names.ts';
import type { KubeObject, ObjectRef } from './types.ts';

export function refOf(object: KubeObject): ObjectRef {
  const { apiVersion, kind, metadata } = object;
  const { name, namespace } = metadata;
  return namespace ? { apiVersion, kind, namespace, name } : { apiVersion, kind, name };
}

/** `apps` for `apps/v1`, and the empty string for the core group. */
export function groupOf(apiVersion: string): string {
  return splitApiVersion(apiVersion).group;
}

/** As in `Deployment shop/web`. */
export function describeRef({ kind, namespace, name }: ObjectRef): string {
  return namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

/** An object's identity, which holds across API versions. Leave the namespace out for a cluster-scoped kind. */
export function objectKey({ apiVersion, kind, namespace, name }: ObjectRef): string {
  return `${groupOf(apiVersion)}/${kind}/${namespace ?? ''}/${name}`;
}

// A custom resource's group must hold a dot, and may end in k8s.io, as the Gateway API's does.
const builtInGroup =
  /^([a-z]*|(admissionregistration|apiregistration|coordination|discovery|flowcontrol\.apiserver|networking|node|rbac\.authorization|scheduling|storage)\.k8s\.io)$/;

export function isBuiltIn(apiVersion: string): boolean {
  return builtInGroup.test(groupOf(apiVersion));
}

/** A kind whatever its version, as in `apps/Deployment` or `/Pod`. */
export function kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  return `${groupOf(apiVersion)}/${kind}`;
}

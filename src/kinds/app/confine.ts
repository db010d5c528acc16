// A controller applies a market chart as an account that has the role `admin` in the app's namespaces, and no other.
import { DavitError } from '../../base/error.ts';
import { type JsonObject, mapsAt, textAt, valueAt } from '../../base/json.ts';
import { hasStatus } from '../../kube/errors.ts';
import { describeRef, groupOf, kindOf, refOf } from '../../kube/refs.ts';
import type { Kube, KubeObject } from '../../kube/types.ts';
import type { DesiredRelease, ReleaseRef } from '../../release/types.ts';
import { sha256 } from '../../source/digest.ts';

const rbac = 'rbac.authorization.k8s.io';
const confinedRole = 'admin';
const rolesWithin = [confinedRole, 'edit', 'view'];
const mostNamed = 8;

/** It needs no ServiceAccount object, so no token can be made for it. */
const accountOf = ({ name }: ReleaseRef): string => `davit-app.${name.length > 200 ? sha256(name) : name}`;

/** In the App's own namespace, whose accounts the App could name anyway. */
export function confinedUser(app: ReleaseRef): string {
  return `system:serviceaccount:${app.namespace}:${accountOf(app)}`;
}

/** The API server lets the App's identity make this only if it holds those rights itself. */
export function confiningBinding(app: ReleaseRef, namespace: string): KubeObject {
  return {
    apiVersion: `${rbac}/v1`,
    kind: 'RoleBinding',
    metadata: { name: `davit:${app.namespace}:${accountOf(app)}`, namespace },
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: confinedRole },
    subjects: [{ kind: 'ServiceAccount', namespace: app.namespace, name: accountOf(app) }],
  };
}

function refusal(app: ReleaseRef, platform: string, needs: readonly string[]): DavitError {
  const more = needs.length > mostNamed ? [`and ${needs.length - mostNamed} more`] : [];
  const lines = [
    "the chart needs more than the rights of an administrator of the app's namespaces:",
    ...needs.slice(0, mostNamed),
    ...more,
  ];
  return new DavitError('not-trusted', lines.join('\n  '), {
    hint: `If you trust the chart with the App's own rights, add ${app.name} to spec.trustedApps of the Platform ${app.namespace}/${platform}.`,
  });
}

interface Confinement {
  app: ReleaseRef;
  platform: string;
  namespaces: readonly string[];
}

/** Checks are made before the confined account has rights, so the App's identity makes them, and must not read for it. */
export function lookupGuard({ app, platform, namespaces }: Confinement): DesiredRelease['checkLookup'] {
  return ({ kind, namespace }) => {
    if (namespace && namespaces.includes(namespace)) return;
    throw refusal(app, platform, [
      `it looks up ${kind} objects ${namespace ? `in ${namespace}` : 'across the cluster'}`,
    ]);
  };
}

const textsAt = (rule: JsonObject, field: string): string[] => {
  const list = valueAt(rule, field);
  return Array.isArray(list) ? list.filter((item) => typeof item === 'string') : [];
};

function allows(rules: readonly JsonObject[], verb: string, group: string, resource: string): boolean {
  const has = (rule: JsonObject, field: string, word: string): boolean =>
    textsAt(rule, field).some((item) => item === '*' || item === word);
  return rules.some(
    (rule) =>
      has(rule, 'verbs', verb) &&
      has(rule, 'apiGroups', group) &&
      has(rule, 'resources', resource) &&
      !rule.resourceNames,
  );
}

/** A right that `granted` gives and `held` lacks, since nobody may grant what they do not hold. */
function excessOf(granted: readonly JsonObject[], held: readonly JsonObject[]): string | undefined {
  for (const rule of granted)
    for (const group of textsAt(rule, 'apiGroups'))
      for (const resource of textsAt(rule, 'resources')) {
        const verb = textsAt(rule, 'verbs').find((one) => !allows(held, one, group, resource));
        if (verb) return `${verb} on ${group ? `${resource}.${group}` : resource}`;
      }
  return undefined;
}

/** Refuses the objects, hooks included, that the confined account could not write. */
export async function checkConfinement(
  kube: Kube,
  { app, platform, namespaces }: Confinement,
  objects: readonly KubeObject[],
  signal: AbortSignal,
): Promise<void> {
  const ref = { apiVersion: `${rbac}/v1`, kind: 'ClusterRole', name: confinedRole };
  const [discovery, role] = await Promise.all([
    kube.discover({ signal }),
    // A tenant may not read it. Its own rights are those of `admin` at least, and the dry runs go by them.
    kube.get(ref, { signal }).catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error))),
  ]);
  const held = role && mapsAt(role, 'rules');
  const needOf = (object: KubeObject): string | undefined => {
    const resource = discovery.findPreferred(groupOf(object.apiVersion), object.kind);
    const name = describeRef(refOf(object));
    if (resource && !resource.namespaced) return `${object.kind} ${object.metadata.name} belongs to the whole cluster`;
    if (!namespaces.includes(object.metadata.namespace ?? '')) return `${name} is in another namespace`;
    const bound = kindOf(object) === `${rbac}/RoleBinding` && textAt(object, 'roleRef', 'kind') === 'ClusterRole';
    const boundRole = textAt(object, 'roleRef', 'name') ?? '';
    if (bound && !rolesWithin.includes(boundRole)) return `${name} grants the ClusterRole ${boundRole}`;
    if (!held || !resource) return undefined;
    if (!allows(held, 'create', resource.group, resource.plural))
      return `${name} is of a kind that the role ${confinedRole} may not write`;
    const excess = kindOf(object) === `${rbac}/Role` ? excessOf(mapsAt(object, 'rules'), held) : undefined;
    return excess && `${name} grants ${excess}`;
  };
  const needs = objects.flatMap((object) => needOf(object) ?? []);
  if (needs.length > 0) throw refusal(app, platform, needs);
}

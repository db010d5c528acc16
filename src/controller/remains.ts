// A resource can be deleted while its spec is invalid. A valid one then stands in for it, so that its kind removes it.
import { isObject, type JsonObject, mapsAt } from '../base/json.ts';
import type { KubeObject } from '../kube/types.ts';
import { apiVersion } from '../spec/fields.ts';
import { type Resource, validateResource } from '../spec/resources.ts';
import type { ReleaseStatus } from './status.ts';

/** Every runner accepts it, and a removal fetches no chart. */
const chart = { repository: 'https://unused.invalid', name: 'unused' };

/** What a removal goes by, each group whole or not at all. A spec that was never accepted deletes no data. */
const fieldGroups = [
  ['releaseName'],
  ['targetNamespace'],
  ['storageNamespace'],
  ['runner', 'job'],
  ['serviceAccountName'],
  ['timeout'],
  ['skipHooks'],
  ['kubeBlocks'],
  ['platform'],
  ['suspend'],
];

const leastSpecs: Record<string, JsonObject> = {
  Catalog: { path: '.' },
  Package: {},
  Platform: { domain: 'unused.invalid', admins: ['unused'] },
  App: { owner: 'unused', chart },
};

function resourceWith({ kind, metadata }: KubeObject, spec: object): Resource | undefined {
  return validateResource({ apiVersion, kind, metadata: { name: metadata.name }, spec }).value;
}

/** Its journal knows the members. Only the spec tells which of them are suspended. */
function stackStandIn(object: KubeObject, spec: JsonObject): Resource {
  const suspended = mapsAt(spec, 'releases').filter(({ suspend }) => suspend === true);
  const releases = suspended.flatMap(({ name }) => {
    const alone = resourceWith(object, { releases: [{ name, chart, suspend: true }] });
    return alone?.kind === 'Stack' ? alone.spec.releases : [];
  });
  return {
    apiVersion,
    kind: 'Stack',
    metadata: { name: object.metadata.name },
    spec: { releases, dependsOn: [], rollbackOnFailure: true, suspend: spec.suspend === true },
  };
}

/** The edit that broke the spec may have changed any of these too. */
function deployedFields({ name, namespace, storageNamespace, runner }: ReleaseStatus, { job }: JsonObject): object {
  const place = { releaseName: name, targetNamespace: namespace, storageNamespace };
  return { ...place, runner, job: runner === 'job' ? job : undefined };
}

/** Good only for a removal. `deployed` is the release that it is to describe, if the status has one. */
export function standIn(object: KubeObject, deployed: ReleaseStatus | undefined): Resource | undefined {
  const spec = isObject(object.spec) ? object.spec : {};
  if (object.kind === 'Stack') return stackStandIn(object, spec);
  const given = Object.entries({ ...spec, ...(deployed && deployedFields(deployed, spec)) });
  let usable = leastSpecs[object.kind] ?? { chart };
  for (const group of fieldGroups) {
    const fields = given.filter(([name, value]) => group.includes(name) && value !== undefined);
    const fuller = { ...usable, ...Object.fromEntries(fields) };
    if (resourceWith(object, fuller)) usable = fuller;
  }
  return resourceWith(object, usable);
}

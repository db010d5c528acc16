import { DavitError, messageOf } from '../../base/error.ts';
import type { Json, JsonObject } from '../../base/json.ts';
import { applyJsonPatch, parseJsonPatch } from '../../chart/post-render/json-patch.ts';
import { describeRef } from '../../kube/refs.ts';
import type { ObjectReference, Target } from '../../source/catalog/definition.ts';
import { referenceNotFound } from '../references.ts';
import type { Instance } from './instance.ts';
import { queryPath } from './json-path.ts';
import { isSecretField, type Settings } from './settings.ts';
import { fillTemplate } from './value-template.ts';

/** One value on its way to one place. */
export interface Patch {
  /** The setting or transformation that it comes from, for messages. */
  origin: string;
  target: Target;
  value: Json;
  isSecret: boolean;
}

function patchesOf(origin: string, targets: readonly Target[], given: Json, isSecret = false): Patch[] {
  return targets.map((target) => {
    let value: Json | undefined;
    let reason = 'it gives no JSON';
    try {
      value = target.valueTemplate ? fillTemplate(target.valueTemplate, given) : given;
    } catch (error) {
      reason = isSecret ? 'it fails' : messageOf(error);
    }
    if (value !== undefined) return { origin, target, value, isSecret };
    throw new DavitError(
      'invalid-package',
      `${origin}: the valueTemplate for ${target.patch.path} is faulty: ${reason}`,
    );
  });
}

/** The package as Glasskube's resource, which is what transformations are written for. */
function asGlasskubeObject({ name, namespace, definition }: Instance, settings: Settings): JsonObject {
  const isShared = definition.scope === 'Cluster';
  const open = [...settings].filter(([, { isSecret }]) => !isSecret);
  return {
    apiVersion: 'packages.glasskube.dev/v1alpha1',
    kind: isShared ? 'ClusterPackage' : 'Package',
    metadata: isShared ? { name } : { name, namespace },
    spec: {
      packageInfo: { name: definition.name, version: definition.version },
      values: Object.fromEntries(open.map(([key, { text }]) => [key, { value: text }])),
    },
  };
}

/** Undefined without a cluster. */
async function readSource({ request, namespace }: Instance, { apiGroup, kind, name }: ObjectReference) {
  const { read, onUnreadable, onData } = request.references;
  const ref = { apiVersion: apiGroup || 'v1', kind, namespace, name };
  if (!read) {
    onUnreadable?.(`what comes from ${describeRef(ref)} is left out, since there is no cluster to read it from`);
    return undefined;
  }
  const object = await read(ref);
  if (kind === 'Secret' || kind === 'ConfigMap') onData?.({ ref, key: undefined, object });
  if (!object) throw referenceNotFound(describeRef(ref));
  return object as unknown as JsonObject;
}

/** Those of the settings in order of name, then those of the transformations. */
export async function collectPatches(instance: Instance): Promise<Patch[]> {
  const { name, valueDefinitions, transformations } = instance.definition;
  const settings = await instance.settings();
  const patches = [...settings].flatMap(([key, { text, isSecret }]) => {
    const field = valueDefinitions[key];
    return field
      ? patchesOf(`the setting ${key} of ${name}`, field.targets, text, isSecret || isSecretField(key, field))
      : [];
  });
  for (const { source, targets } of transformations) {
    const origin = `the transformation ${source.path} of ${name}`;
    const object = source.resource
      ? await readSource(instance, source.resource)
      : asGlasskubeObject(instance, settings);
    if (!object) continue;
    const [value, ...more] = queryPath(object, source.path);
    if (value === undefined) throw referenceNotFound(`the value for ${origin}`);
    if (more.length > 0) throw new DavitError('invalid-package', `${origin} gives ${more.length + 1} values, not one`);
    patches.push(...patchesOf(origin, targets, value, source.resource?.kind === 'Secret'));
  }
  return patches;
}

export function applyPatches(object: JsonObject, patches: readonly Patch[]): JsonObject {
  return patches.reduce((current, { origin, target, value }) => {
    try {
      return applyJsonPatch(current, parseJsonPatch([{ ...target.patch, value }]));
    } catch (cause) {
      throw new DavitError('invalid-package', `${origin} cannot be applied: ${messageOf(cause)}`, { cause });
    }
  }, object);
}

/** Where secret patches lie in a chart's values. A list counts as a whole. */
export function secretPathsOf(values: JsonObject, patches: readonly Patch[]): string[][] {
  return patches
    .filter(({ isSecret }) => isSecret)
    .map(({ target }) => {
      const path: string[] = [];
      let value: Json | undefined = values;
      for (const step of target.patch.path.split('/').slice(1)) {
        if (Array.isArray(value)) break;
        path.push(step.replaceAll('~1', '/').replaceAll('~0', '~'));
        value = (value as JsonObject | undefined)?.[path.at(-1) as string];
      }
      return path;
    });
}

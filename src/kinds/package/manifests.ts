import { DavitError } from '../../base/error.ts';
import { isObject, type Json, type JsonObject, mapsAt, stringifyJson, textAt } from '../../base/json.ts';
import { chartFromFiles } from '../../chart/load.ts';
import { readDocument } from '../../chart/manifest.ts';
import { arrangeDocuments } from '../../chart/sort.ts';
import type { Chart, Rendered } from '../../chart/types.ts';
import { readYamlDocuments } from '../../go/yaml/read.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { groupOf } from '../../kube/refs.ts';
import type { DesiredRelease } from '../../release/types.ts';
import type { ObjectReference } from '../../source/catalog/definition.ts';
import { sha256 } from '../../source/digest.ts';
import { apiGroup } from '../../spec/fields.ts';
import type { Instance, Manifest } from './instance.ts';
import { applyPatches, type Patch } from './patches.ts';
import { copyOf, instanceObjects, mapMadeAt } from './prefix.ts';

export function readManifest(content: Buffer, file: string): JsonObject[] {
  const objectsOf = (document: Json): JsonObject[] => {
    if (document === null) return [];
    if (textAt(document, 'kind')?.endsWith('List') && !textAt(document, 'metadata', 'name'))
      return mapsAt(document, 'items').flatMap(objectsOf);
    if (isObject(document) && textAt(document, 'apiVersion') && textAt(document, 'kind')) return [document];
    throw new DavitError('invalid-manifest', `${file} holds a document that is not a Kubernetes object`);
  };
  return readYamlDocuments(content, { file, exactIntegers: true }).flatMap(objectsOf);
}

/** The API groups that a chart's CRDs define, as far as its text tells. */
function definedGroups({ files, templates, subcharts }: Chart): string[] {
  const own = [...files, ...templates]
    .filter(({ data }) => data.includes('CustomResourceDefinition'))
    .flatMap(({ data }) =>
      [...data.toString().matchAll(/^ {1,4}group: *["']?([a-z0-9.-]+)/gm)].map((match) => match[1] ?? ''),
    );
  return [...own, ...subcharts.flatMap(definedGroups)];
}

/** Manifests go before a package's charts, but for the objects whose kinds those charts define. Each has one namespace. */
export function manifestsAround({ manifests, charts }: Instance): { before: Manifest[]; after: Manifest[] } {
  const late = new Set(manifests.length > 0 ? charts.flatMap(definedGroups) : []);
  const group = (isAfter: boolean): Manifest[] =>
    [...new Set(manifests.map(({ namespace }) => namespace))].flatMap((namespace) => {
      const objects = manifests
        .flatMap((manifest) => (manifest.namespace === namespace ? manifest.objects : []))
        .filter((object) => late.has(groupOf(textAt(object, 'apiVersion') ?? '')) === isAfter);
      return objects.length > 0 ? { namespace, objects } : [];
    });
  return { before: group(false), after: group(true) };
}

export function isNamedBy(reference: ObjectReference | undefined, object: JsonObject, namespace: string): boolean {
  const apiVersion = textAt(object, 'apiVersion') ?? '';
  return (
    reference !== undefined &&
    reference.kind === object.kind &&
    reference.name === textAt(object, 'metadata', 'name') &&
    [apiVersion, groupOf(apiVersion)].includes(reference.apiGroup) &&
    (!reference.namespace || reference.namespace === (textAt(object, 'metadata', 'namespace') ?? namespace))
  );
}

/** Pods do not notice that a setting has changed in a ConfigMap or Secret, unless their template changes too. */
function restartingWith(objects: JsonObject[], configuration: JsonObject[]): JsonObject[] {
  if (configuration.length === 0) return objects;
  const digest = sha256(stringifyJson(configuration));
  return objects.map((object) => {
    if (!/^(Deployment|StatefulSet|DaemonSet)$/.test(textAt(object, 'kind') ?? '')) return object;
    const copy = copyOf(object) as JsonObject;
    mapMadeAt(copy, 'spec.template.metadata.annotations')[`${apiGroup}/settings`] = digest;
    return copy;
  });
}

function finalObjects(instance: Instance, { namespace, objects }: Manifest, patches: readonly Patch[]): JsonObject[] {
  const configuration: JsonObject[] = [];
  const patched = objects.map((object) => {
    const result = applyPatches(
      object,
      patches.filter(({ target }) => isNamedBy(target.resource, object, namespace)),
    );
    if (result !== object && (object.kind === 'ConfigMap' || object.kind === 'Secret')) configuration.push(result);
    return result;
  });
  const all = restartingWith(patched, configuration);
  return instance.definition.scope === 'Cluster' ? all : instanceObjects(all, instance);
}

/** A chart without templates, whose render is replaced by the objects. Their text never meets the template engine. */
export function manifestRelease(
  instance: Instance,
  manifest: Manifest,
  patches: readonly Patch[],
): Pick<DesiredRelease, 'chart' | 'values' | 'secretPaths' | 'transform'> {
  const { name, version } = instance.definition;
  const texts = finalObjects(instance, manifest, patches).map((object) => writeYaml(object).slice(0, -1));
  const metadata = { apiVersion: 'v2', name, version: version.replace(/^v/, ''), appVersion: version };
  const apply = (rendered: Rendered): Rendered => ({
    ...rendered,
    ...arrangeDocuments(texts.map((text) => readDocument(`${name}/manifests`, text))),
  });
  // No template reads these. They tell the release what to mask.
  const secrets = patches.filter(({ isSecret, target }) => isSecret && target.resource).map(({ value }) => value);
  return {
    chart: chartFromFiles([{ name: 'Chart.yaml', data: Buffer.from(writeYaml(metadata)) }]),
    values: secrets.length > 0 ? { secrets } : {},
    secretPaths: [['secrets']],
    transform: { id: sha256(texts.join('\n---\n')), apply },
  };
}

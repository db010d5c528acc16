import { DavitError } from '../../base/error.ts';
import { isObject, type Json, type JsonObject, mapsAt, stringifyJson, textAt } from '../../base/json.ts';
import { unicodeEscape } from '../../base/text.ts';
import { chartFromFiles } from '../../chart/load.ts';
import { readDocument } from '../../chart/manifest.ts';
import { arrangeDocuments } from '../../chart/sort.ts';
import type { Chart, ChartFile, Rendered } from '../../chart/types.ts';
import { readYamlDocuments } from '../../go/yaml/read.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { groupOf } from '../../kube/refs.ts';
import type { DesiredRelease } from '../../release/types.ts';
import type { ObjectReference } from '../../source/catalog/definition.ts';
import { sha256 } from '../../source/digest.ts';
import type { Instance, Manifest } from './instance.ts';
import { applyPatches, type Patch } from './patches.ts';
import { instanceObjects } from './prefix.ts';
import { restartingWith } from './restart.ts';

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
      [...data.toString().matchAll(/(?:^ {1,4}|[{,] ?)"?group"?: *["']?([a-z0-9.-]+)/gm)].map(
        (match) => match[1] ?? '',
      ),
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

function finalObjects(
  instance: Instance,
  { namespace, objects }: Manifest,
  patches: readonly Patch[],
): Promise<JsonObject[]> {
  const patched = objects.map((object) =>
    applyPatches(
      object,
      patches.filter(({ target }) => isNamedBy(target.resource, object, namespace)),
    ),
  );
  const all = instance.definition.scope === 'Cluster' ? patched : instanceObjects(patched, instance);
  const configuration = all.filter(
    ({ kind }, index) => patched[index] !== objects[index] && (kind === 'ConfigMap' || kind === 'Secret'),
  );
  return restartingWith(all, configuration, namespace, instance.request);
}

/** A Job gets only data, so its chart prints the objects from a file. Helm drops `<no value>` from what is printed. */
function printedFiles(objects: readonly JsonObject[]): ChartFile[] {
  // The rest is what JSON leaves as it is, and YAML refuses or takes for a line break.
  const texts = objects.map((object) =>
    stringifyJson(object).replace(/[<\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape),
  );
  return [
    { name: 'objects', data: Buffer.from(texts.join('\n---\n')) },
    { name: 'templates/manifests', data: Buffer.from('{{ .Files.Get "objects" }}') },
  ];
}

export function replacingRender(chartName: string, objects: readonly JsonObject[]): DesiredRelease['transform'] {
  const texts = objects.map((object) => writeYaml(object).slice(0, -1));
  const apply = (rendered: Rendered): Rendered => ({
    ...rendered,
    ...arrangeDocuments(texts.map((text) => readDocument(`${chartName}/manifests`, text))),
  });
  return { id: sha256(texts.join('\n---\n')), apply };
}

/** A chart whose render is the objects. Their text is never read as a template. */
export async function manifestRelease(
  instance: Instance,
  manifest: Manifest,
  patches: readonly Patch[],
): Promise<Pick<DesiredRelease, 'chart' | 'values' | 'secretPaths' | 'transform'>> {
  const { name, version } = instance.definition;
  const objects = await finalObjects(instance, manifest, patches);
  const isInJob = instance.request.spec.runner === 'job';
  const metadata = { apiVersion: 'v2', name, version: version.replace(/^v/, ''), appVersion: version };
  // No template reads these. They tell the release what to mask.
  const secrets = patches.filter(({ isSecret, target }) => isSecret && target.resource).map(({ value }) => value);
  return {
    chart: chartFromFiles([
      { name: 'Chart.yaml', data: Buffer.from(writeYaml(metadata)) },
      ...(isInJob ? printedFiles(objects) : []),
    ]),
    values: secrets.length > 0 ? { secrets } : {},
    secretPaths: [['secrets']],
    transform: isInJob ? undefined : replacingRender(name, objects),
  };
}

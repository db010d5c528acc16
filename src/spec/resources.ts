import { DavitError } from '../base/error.ts';
import { isObject, type Json, type JsonObject, textAt, valueAt } from '../base/json.ts';
import { suggest } from '../base/suggest.ts';
import { type YamlLocator, yamlLocator } from '../go/yaml/locate.ts';
import { readYamlDocuments, type YamlSource } from '../go/yaml/read.ts';
import { apiGroup, apiVersion, listWords } from './fields.ts';
import type { FieldPath } from './json-schema.ts';
import { jsonAsYaml } from './json-source.ts';
import { type Resource, resourceKinds } from './kinds.ts';
import { formatPath, type Validated, validate } from './validate.ts';

export type { Resource, ResourceInput } from './kinds.ts';

interface Origin {
  readonly file: string;
  readonly line: number;
}

export interface DeclaredResource {
  resource: Resource;
  origin: Origin;
}

const kindNames: string[] = resourceKinds.map(({ kind }) => kind);

/** Refuses resources for all their faults at once, one to a line. */
export class ResourceError extends DavitError {
  readonly faults: readonly string[];

  constructor(faults: readonly string[]) {
    const lines = faults.length === 1 ? faults : [`found ${faults.length} faults:`, ...faults];
    super('invalid-resource', lines.join('\n  '));
    this.faults = faults;
  }
}

/** The value of a top-level field, even if its name is a little misspelt. */
function roughly(document: JsonObject, field: string): Json | undefined {
  const isNear = (key: string): boolean => key.length <= field.length + 1 && suggest(key, [field]) !== undefined;
  return document[field] ?? document[Object.keys(document).find(isNear) ?? field];
}

function isOurApi(value: Json | undefined): boolean {
  if (typeof value !== 'string') return false;
  return suggest(value.split('/')[0] ?? '', [apiGroup]) !== undefined;
}

/** The API group of a Kubernetes object that is not meant as one of ours. It is empty for the core group. */
export function foreignGroupOf(document: Json): string | undefined {
  const [api, kind] = [textAt(document, 'apiVersion'), textAt(document, 'kind')];
  if (!api || !kind || isOurApi(api) || isList(document as JsonObject)) return undefined;
  const group = api.slice(0, Math.max(api.indexOf('/'), 0));
  return kindNames.includes(kind) && !group.includes('.') ? undefined : group;
}

export function validateResource(input: unknown): Validated<Resource> {
  const refuse = (path: FieldPath, message: string): Validated<Resource> => ({ faults: [{ path, message }] });
  if (!isObject(input)) return refuse([], 'is not a map of apiVersion, kind, metadata and spec');
  if (isList(input) && !Array.isArray(input.items)) return refuse(['items'], 'must be a list of resources');
  const kind = roughly(input, 'kind');
  const api = roughly(input, 'apiVersion');
  if (kind === undefined && api === undefined)
    return refuse([], 'has no apiVersion and kind; if it holds values, name its file under spec.valuesFrom');
  const known = `${listWords(kindNames, 'or')} of ${apiVersion}`;
  if (typeof kind !== 'string') return refuse(['kind'], `must be ${known}`);
  const isForeign = typeof api === 'string' && !isOurApi(api) && !kindNames.includes(kind);
  const meant = kindNames.includes(kind) ? kind : suggest(kind, kindNames);
  const schema = resourceKinds.find((entry) => entry.kind === meant)?.schema;
  if (schema && !isForeign) return validate<Resource>(schema, input);
  return refuse(['kind'], `must be ${known}${isForeign ? '; other objects go in a chart, or to kubectl' : ''}`);
}

function describeFault(path: FieldPath, message: string): string {
  return `${formatPath(path) || 'the document'} ${message}`;
}

/** Checks a resource that came from a program or from the API server, and fills in its defaults. */
export function parseResource(value: unknown): Resource {
  const result = validateResource(value);
  if (result.faults) throw new ResourceError(result.faults.map(({ path, message }) => describeFault(path, message)));
  return result.value;
}

/** `List`, or a list of one kind as the API server writes it. A kind such as `AccessList` has no items. */
function isList({ kind, items }: JsonObject): boolean {
  if (kind === 'List' || kindNames.some((name) => kind === `${name}List`)) return true;
  return typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items);
}

/** One document of a file, or one item of a list in it. */
export interface FileDocument {
  content: Json;
  originOf(path: FieldPath): Origin;
}

/** Something to say about a place in a file. */
export interface Remark {
  origin: Origin;
  text: string;
}

export function remarkOn(document: FileDocument, path: FieldPath, message: string): Remark {
  return { origin: document.originOf(path), text: describeFault(path, message) };
}

/** As `file:line: text`, by line within each file. */
export function formatRemarks(remarks: readonly Remark[]): string[] {
  const files = [...new Set(remarks.map(({ origin }) => origin.file))];
  return remarks
    .toSorted(({ origin: a }, { origin: b }) => files.indexOf(a.file) - files.indexOf(b.file) || a.line - b.line)
    .map(({ origin, text }) => `${formatOrigin(origin)}: ${text}`);
}

/** The documents of a YAML or JSON file that are not empty, with each list replaced by its items. */
export function readDocuments(content: YamlSource, file: string): FileDocument[] {
  const source = jsonAsYaml(content);
  // Finding lines takes a second parse, which a run without faults seldom needs.
  let locate: YamlLocator | undefined;
  const unfold = (content: Json, index: number, place: FieldPath): FileDocument[] => {
    if (isObject(content) && isList(content) && Array.isArray(content.items))
      return content.items.flatMap((item, at) => unfold(item, index, [...place, 'items', at]));
    const originOf = (path: FieldPath): Origin => ({
      file,
      get line() {
        locate ??= yamlLocator(source);
        return locate(index, [...place, ...path]).line;
      },
    });
    return [{ content, originOf }];
  };
  const documents = readYamlDocuments(source, { file, uniqueKeys: true }).flatMap((document, index) =>
    document === null ? [] : unfold(document, index, []),
  );
  if (documents.length === 0) throw new ResourceError([`${file} holds no resources`]);
  return documents;
}

/** The resource that a document declares. If there is none, the reasons are added to `faults`. */
export function declaredIn(document: FileDocument, faults: Remark[]): DeclaredResource[] {
  const result = validateResource(document.content);
  if (result.value) return [{ resource: result.value, origin: document.originOf([]) }];
  faults.push(...result.faults.map(({ path, message }) => remarkOn(document, path, message)));
  return [];
}

/** The resources of a YAML or JSON file, in order. */
export function parseResources(content: YamlSource, file: string): DeclaredResource[] {
  const faults: Remark[] = [];
  const declared = readDocuments(content, file).flatMap((document) => declaredIn(document, faults));
  const lines = [...formatRemarks(faults), ...duplicateFaults(declared)];
  if (lines.length > 0) throw new ResourceError(lines);
  return declared;
}

function formatOrigin({ file, line }: Origin): string {
  return `${file}:${line}`;
}

/** One fault for each resource that was declared before. `namespace` is the one that resources without their own get. */
export function duplicateFaults(declared: readonly DeclaredResource[], namespace?: string): string[] {
  const seen = new Map<string, Origin>();
  const faults: string[] = [];
  for (const { resource, origin } of declared) {
    const home = resource.metadata.namespace ?? namespace;
    const identity = `${resource.kind} ${home === undefined ? '' : `${home}/`}${resource.metadata.name}`;
    const first = seen.get(identity);
    if (first) faults.push(`${formatOrigin(origin)}: ${identity} is already declared at ${formatOrigin(first)}`);
    else seen.set(identity, origin);
  }
  return faults;
}

/**
 * Tells a file of resources, however faulty, from the values files, `Chart.yaml` and other tools' settings that lie
 * beside it. It errs towards yes, since a resource that is passed over is worse than a file that is refused.
 */
export function looksLikeResources(source: YamlSource, file: string): boolean {
  const looksLikeOne = (document: Json): boolean => {
    if (Array.isArray(document)) return document.some(looksLikeOne);
    if (!isObject(document)) return false;
    const [api, kind, metadata, spec] = ['apiVersion', 'kind', 'metadata', 'spec'].map((key) => roughly(document, key));
    if (isOurApi(api) || isList(document) || (typeof kind === 'string' && kindNames.includes(kind))) return true;
    return valueAt(metadata, 'name') !== undefined && (api ?? kind ?? spec) !== undefined;
  };
  return readYamlDocuments(jsonAsYaml(source), { file }).some(looksLikeOne);
}

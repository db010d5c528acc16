import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { isObject, type Json, type JsonObject, textAt, valueAt } from '../base/json.ts';
import { remembered } from '../base/once.ts';
import type { KubeObject } from '../kube/types.ts';
import { listWords } from '../spec/fields.ts';
import { fieldAt, type JsonSchema, jsonSchemaOf } from '../spec/json-schema.ts';
import { resourceKinds } from '../spec/kinds.ts';
import {
  type DeclaredResource,
  type FileDocument,
  formatRemarks,
  type Remark,
  validateResource,
} from '../spec/resources.ts';
import { formatPath } from '../spec/validate.ts';
import { findVariable } from './flux/variables.ts';
import { type Conversion, type Findings, ForeignObject, type ImportContext } from './foreign-object.ts';
import { formatOf, formats } from './formats.ts';

interface Converted extends DeclaredResource {
  /** The resource as a person would write it. */
  written: JsonObject;
}

export interface Imported {
  converted: Map<FileDocument, Converted>;
  /** The ConfigMaps and Secrets among the documents that hold what the cluster would hold. */
  data: KubeObject[];
  faults: string[];
  warnings: string[];
}

const entries = z.record(z.string(), z.string()).optional();
const dataObject = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  data: entries,
  binaryData: entries,
  stringData: entries,
});

function dataIn(object: ForeignObject): KubeObject[] {
  const { content } = object.document;
  if (textAt(content, 'apiVersion') !== 'v1' || (object.kind !== 'ConfigMap' && object.kind !== 'Secret')) return [];
  // What is encrypted, or still has variables in it, is not what the cluster was given.
  if (valueAt(content, 'sops') || findVariable(content)) return [];
  return object.read(dataObject) ? [content as KubeObject] : [];
}

function describeOthers(others: readonly ForeignObject[]): string[] {
  const files = new Map<string, string[]>();
  for (const { kind, name, document } of others) {
    const { file } = document.originOf([]);
    remembered(files, file, () => []).push(`${kind} ${name}`.trim());
  }
  return [...files].map(
    ([file, names]) => `${file}: Davit leaves ${listWords(names, 'and')} for you to apply, with kubectl or in a chart`,
  );
}

/** Leaves out what is undefined or the default. Free-form content, such as values, stays as it is. */
function concise(value: unknown, schema: JsonSchema | undefined): Json {
  if (Array.isArray(value) && schema?.items) return value.map((item) => concise(item, schema.items));
  if (!isObject(value) || !schema?.properties) return value as Json;
  const entries = Object.entries(value).flatMap(([name, item]) => {
    const field = fieldAt(schema, [name]);
    const short = concise(item, field);
    return short === undefined || isDeepStrictEqual(short, field?.default) ? [] : [[name, short]];
  });
  return Object.fromEntries(entries);
}

function finish({ from, resource }: Conversion): Converted | undefined {
  const kind = resourceKinds.find(({ kind }) => kind === resource.kind);
  const written = concise(resource, kind && jsonSchemaOf(kind.schema)) as JsonObject;
  const { value, faults = [] } = validateResource(written);
  for (const { path, message } of faults) from.fault(`gives a ${resource.kind} whose ${formatPath(path)} ${message}`);
  return value && { resource: value, written, origin: from.document.originOf([]) };
}

/** Converts the objects of other tools. They are all given at once, since one may refer to another in any file. */
export async function importDocuments(documents: readonly FileDocument[], context: ImportContext): Promise<Imported> {
  const findings: Findings = { faults: [], warnings: [] };
  const objects = documents.map((document) => new ForeignObject(document, findings));
  const converted = new Map<FileDocument, Converted>();
  const formatsFound = documents.map(({ content }) => formatOf(content));
  for (const format of formats) {
    const own = objects.filter((_, index) => formatsFound[index] === format);
    if (own.length === 0) continue;
    const kinds = [...format.kinds, ...format.sources];
    for (const object of own.filter(({ kind }) => !kinds.includes(kind)))
      object.at('kind').fault(`must be ${listWords(kinds, 'or')}`);
    for (const conversion of (await format.load())(own, context)) {
      const result = finish(conversion);
      if (result) converted.set(conversion.from.document, result);
    }
  }
  const others = objects.filter((_, index) => !formatsFound[index]);
  const data = others.flatMap(dataIn);
  // A source that several releases share is looked at for each of them.
  const lines = (remarks: Remark[]): string[] => [...new Set(formatRemarks(remarks))];
  const warnings = [...lines(findings.warnings), ...describeOthers(others)];
  return { converted, data, faults: lines(findings.faults), warnings };
}

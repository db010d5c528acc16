import * as z from 'zod';
import { textAt, valueAt } from '../base/json.ts';
import { metadata } from '../spec/fields.ts';
import type { FieldPath } from '../spec/json-schema.ts';
import { type FileDocument, type Remark, type ResourceInput, remarkOn } from '../spec/resources.ts';
import { validate } from '../spec/validate.ts';

export interface Findings {
  faults: Remark[];
  warnings: Remark[];
}

/** A field of another tool's object. What is said about it goes on from its name, and never holds a value. */
export class Place {
  readonly #document: FileDocument;
  readonly #findings: Findings;
  readonly #path: FieldPath;

  constructor(document: FileDocument, findings: Findings, path: FieldPath = []) {
    this.#document = document;
    this.#findings = findings;
    this.#path = path;
  }

  at(...steps: FieldPath): Place {
    return new Place(this.#document, this.#findings, [...this.#path, ...steps]);
  }

  fault(message: string): undefined {
    this.#findings.faults.push(remarkOn(this.#document, this.#path, message));
  }

  /** For a field that changes behaviour in a way that Davit cannot follow. */
  refuse(advice: string): undefined {
    this.fault(`has no counterpart in Davit; ${advice}`);
  }

  /** Refuses each of these fields that is switched on or filled in. */
  refuseAny<T extends object>(fields: T | undefined, advice: { [Name in keyof T]?: string }): void {
    for (const [name, text] of Object.entries<string | undefined>(advice)) {
      const value = valueAt(fields, name);
      if (text && value && !(Array.isArray(value) && value.length === 0)) this.at(name).refuse(text);
    }
  }

  warn(message: string): void {
    this.#findings.warnings.push(remarkOn(this.#document, this.#path, message));
  }
}

/** A Kubernetes object that is not one of ours. */
export class ForeignObject extends Place {
  readonly document: FileDocument;
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;

  constructor(document: FileDocument, findings: Findings) {
    super(document, findings);
    this.document = document;
    this.kind = textAt(document.content, 'kind') ?? '';
    this.name = textAt(document.content, 'metadata', 'name') ?? '';
    this.namespace = textAt(document.content, 'metadata', 'namespace');
  }

  /** The object as its tool defines it, or undefined after its faults have been noted. */
  read<T>(schema: z.ZodType<T>): T | undefined {
    if (valueAt(this.document.content, 'sops')) return this.at('sops').fault('marks it as encrypted; decrypt it first');
    const { value, faults = [] } = validate(schema, this.document.content);
    for (const { path, message } of faults) this.at(...path).fault(message);
    return value;
  }
}

export interface Conversion {
  from: ForeignObject;
  /** It may spell defaults out, and leave fields undefined. */
  resource: ResourceInput;
}

export interface ImportContext {
  /** The namespace of objects that name none. It is looked up only if a conversion depends on it. */
  defaultNamespace(): string;
  /** Set if the user named one for this run, which the context's is not. */
  chosenNamespace?: string;
}

/** Gets every object of a run that lies in the tool's API groups, since one may refer to another. */
export type Importer = (objects: readonly ForeignObject[], context: ImportContext) => Conversion[];

/** A map of another tool's fields, any other being a fault. Only described fields are suggested for a misspelt one. */
export function fieldsOf<Shape extends Record<string, z.ZodType>>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const described = Object.entries(shape).map(([name, field]) => [name, field.describe(name)]);
  return z.strictObject(Object.fromEntries(described) as Shape);
}

/** As `fieldsOf`, for an optional map of optional fields. */
export function optionsOf<Shape extends Record<string, z.ZodType>>(shape: Shape) {
  const optional = Object.entries(shape).map(([name, field]) => [name, field.optional()]);
  return fieldsOf(Object.fromEntries(optional) as { [Name in keyof Shape]: z.ZodOptional<Shape[Name]> }).optional();
}

/** A field whose content does not matter, because it is refused or has no bearing on a release. */
export const opaque = z.unknown().optional();

export function foreignKind<Spec extends z.ZodType>(group: string, versions: readonly string[], spec: Spec) {
  const apiVersion = z.enum(versions.map((version) => `${group}/${version}`));
  return fieldsOf({ apiVersion, kind: z.string(), metadata, spec, status: opaque });
}

/** Bookkeeping of the tools themselves. Some of it holds a whole earlier spec. */
const toolKey = /(^|\.)(fluxcd\.io|packages\.glasskube\.dev|orkestra\.azure\.microsoft\.com|kubectl\.kubernetes\.io)\//;

export function carriedMetadata({ name, namespace, labels, annotations }: z.output<typeof metadata>) {
  const carried = (map: Record<string, string> = {}): Record<string, string> | undefined => {
    const entries = Object.entries(map).filter(([key]) => !toolKey.test(key));
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  return { name, namespace, labels: carried(labels), annotations: carried(annotations) };
}

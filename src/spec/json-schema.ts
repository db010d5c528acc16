import * as z from 'zod';

/** The part of JSON Schema that our schemas come to. */
export interface JsonSchema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  items?: JsonSchema;
  [keyword: string]: unknown;
}

const made = new WeakMap<z.ZodType, JsonSchema>();

/** What a user may write for `schema`, in the OpenAPI 3.0 dialect of CRDs. The result is shared: do not change it. */
export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  let result = made.get(schema);
  if (!result) {
    result = z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }) as JsonSchema;
    made.set(schema, result);
  }
  return result;
}

export type FieldPath = readonly (string | number)[];

export function fieldAt(schema: JsonSchema | undefined, path: FieldPath): JsonSchema | undefined {
  let field = schema;
  for (const step of path) {
    const properties = field?.properties ?? {};
    if (typeof step === 'number') field = field?.items;
    else field = Object.hasOwn(properties, step) ? properties[step] : undefined;
  }
  return field;
}

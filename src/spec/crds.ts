import type { JsonObject } from '../base/json.ts';
import { apiGroup, apiVersionName, freeForm } from './fields.ts';
import { type JsonSchema, jsonSchemaOf } from './json-schema.ts';
import { resourceKinds } from './kinds.ts';

/**
 * A CRD may not forbid unknown fields: the API server drops them by itself, or refuses them if the client asks. It has
 * no defaults either, which would write each new field into every resource, where an older controller refuses it.
 */
function structural(schema: JsonSchema): JsonSchema {
  const { additionalProperties, properties, items, default: _default, ...rest } = schema;
  const copy: JsonSchema = structuredClone(rest);
  if (typeof additionalProperties === 'object') copy.additionalProperties = structural(additionalProperties);
  if (items) copy.items = structural(items);
  if (properties)
    copy.properties = Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, structural(field)]));
  return copy;
}

const status: JsonSchema = {
  type: 'object',
  description: 'What the controller last saw.',
  // Without this, kstatus would take a resource that no controller has seen for ready.
  default: { observedGeneration: -1 },
  properties: { observedGeneration: { type: 'integer', format: 'int64' } },
  ...freeForm,
};

const ready = '.status.conditions[?(@.type=="Ready")]';

const ownColumns: Record<string, Record<string, string>> = {
  Addon: { Phase: '.status.phase' },
  App: { Owner: '.spec.owner', Version: '.status.version', State: '.status.state' },
  Platform: { Domain: '.spec.domain' },
};

/** The CustomResourceDefinition of every kind. Rules that span fields are left to `parseResource`. */
export function resourceCrds(): JsonObject[] {
  return resourceKinds.map(({ kind, plural, schema }) => {
    const { description, properties } = jsonSchemaOf(schema);
    const openAPIV3Schema: JsonSchema = {
      type: 'object',
      description,
      required: ['spec'],
      properties: {
        apiVersion: { type: 'string' },
        kind: { type: 'string' },
        metadata: { type: 'object' },
        spec: structural(properties?.spec ?? {}),
        status,
      },
    };
    return {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${apiGroup}` },
      spec: {
        group: apiGroup,
        scope: 'Namespaced',
        names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), categories: ['davit'] },
        versions: [
          {
            name: apiVersionName,
            served: true,
            storage: true,
            subresources: { status: {} },
            additionalPrinterColumns: [
              ...Object.entries(ownColumns[kind] ?? {}).map(([name, jsonPath]) => ({ name, type: 'string', jsonPath })),
              { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
              { name: 'Status', type: 'string', jsonPath: `${ready}.message` },
              { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
            ],
            schema: { openAPIV3Schema: openAPIV3Schema as JsonObject },
          },
        ],
      },
    };
  });
}

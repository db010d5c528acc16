// Writes the field reference and the editors' JSON Schemas from the schemas in src/spec.
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { writeYaml } from '../src/go/yaml/write.ts';
import { resourceCrds } from '../src/spec/crds.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { type JsonSchema, jsonSchemaOf } from '../src/spec/json-schema.ts';
import { resourceKinds } from '../src/spec/kinds.ts';

const schemaFile = (kind: string): string => `schemas/${kind.toLowerCase()}.json`;

const anyKindFile = 'schemas/davit.json';

const introduction = `# Field reference

<!-- Written by scripts/reference.ts from the schemas in src/spec. Edit those, then run it. -->

Every resource has \`apiVersion: ${apiVersion}\`, a \`kind\`, \`metadata\` and a \`spec\`.

## Resource files

\`-f\` takes any of these, and can be repeated.

| Argument | What is read | Relative paths start from |
|---|---|---|
| A file | Every YAML document, or one JSON object. A \`kind: List\` stands for its \`items\`. | The file's folder |
| A folder | Its \`.yaml\`, \`.yml\` and \`.json\` files, by name. Subfolders, hidden files and files that hold no Kubernetes object, such as values files, are passed over. | That folder |
| \`-\`, or a pipe | The same as a file. | The working folder |

An unknown field, a repeated key and a resource that is declared twice are errors. All faults are reported together, each
with its file, line and field. A list or map with nothing after its colon counts as absent; any other field needs a value.

Files are YAML 1.1, as for Helm and kubectl: \`1.10\` is the number 1.1, and \`no\`, \`on\` and \`y\` are booleans. Where a field
takes text, such a value is refused until it is quoted. Under \`values\` it means what it means in a Helm values file.

## In an editor

[${anyKindFile}](../${anyKindFile}) gives completion, help and checks for every kind, chosen by each document's \`kind\`. The
package ships it, so after a global install it is in \`$(npm root -g)/davit/\`. With the YAML language server, name it in a
comment at the top of each document:

\`\`\`yaml only-parsed="it is a comment"
# yaml-language-server: $schema=path/to/davit/${anyKindFile}
\`\`\`

Or map it to whole files in the editor's settings, and have them read as YAML 1.1:

\`\`\`json
{"yaml.schemas": {"path/to/davit/${anyKindFile}": "releases/*.yaml"}, "yaml.yamlVersion": "1.1"}
\`\`\`

A schema checks each field alone. Rules between fields, such as one source for a chart, are checked by \`davit render\`.
`;

function typeOf(field: JsonSchema): string {
  if (field.enum) return field.enum.map((choice) => `\`${String(choice)}\``).join(', ');
  if (field.items) return field.items.properties ? 'list' : `list of ${typeOf(field.items)}`;
  if (typeof field.additionalProperties === 'object') return `map of ${typeOf(field.additionalProperties)}`;
  return { string: 'text', object: 'map' }[field.type ?? ''] ?? field.type ?? 'any';
}

function defaultOf(field: JsonSchema): string {
  return field.default === undefined || typeof field.default === 'object' ? '' : `\`${field.default as string}\``;
}

/** A row for each field that has a description, followed by the rows of the fields inside it. */
function rows(schema: JsonSchema, prefix: string): string[] {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    if (field.description === undefined) return [];
    const path = prefix + name;
    const cells = [`\`${path}\``, typeOf(field), schema.required?.includes(name) ? 'required' : defaultOf(field)];
    const row = `| ${[...cells, field.description.replaceAll('|', '\\|')].join(' | ')} |`;
    return [row, ...(field.items ? rows(field.items, `${path}[].`) : rows(field, `${path}.`))];
  });
}

function section(title: string, summary: string, schema: JsonSchema = {}): string {
  const table = ['| Field | Type | Default | Meaning |', '|---|---|---|---|', ...rows(schema, '')];
  return `## ${title}\n\n${summary}\n\n${table.join('\n')}\n`;
}

/** A list or map with nothing after its colon counts as absent, so an editor must not mark an optional one. */
function allowEmpty(schema: JsonSchema): JsonSchema {
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    allowEmpty(field);
    if ((field.type === 'object' || field.type === 'array') && !schema.required?.includes(name))
      Object.assign(field, { type: [field.type, 'null'] });
  }
  for (const inner of [schema.items, schema.additionalProperties]) if (typeof inner === 'object') allowEmpty(inner);
  return schema;
}

/** `if` and `then`, where `oneOf` would have an editor list the faults of every other kind. */
function anyKindSchema(): object {
  const kinds = resourceKinds.map(({ kind }) => kind);
  const when = (kind: string, schema: object): object => ({
    if: { type: 'object', properties: { kind: { const: kind } }, required: ['kind'] },
    // oxlint-disable-next-line unicorn/no-thenable -- JSON Schema's keyword
    then: schema,
  });
  return {
    title: 'Davit resources',
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: ['object', 'null'],
    properties: {
      apiVersion: { type: 'string', examples: [apiVersion] },
      kind: { description: 'The kind of the resource.', enum: [...kinds, 'List'] },
    },
    required: ['apiVersion', 'kind'],
    allOf: [
      ...kinds.map((kind) => when(kind, { $ref: basename(schemaFile(kind)) })),
      when('List', { properties: { items: { type: 'array', items: { $ref: '#' } } } }),
    ],
  };
}

/** The text of each generated file, by its path from the project's root. */
export function generatedFiles(): Map<string, string> {
  const metadata = jsonSchemaOf(resourceKinds[0].schema).properties?.metadata;
  const sections = [introduction, section('Metadata', metadata?.description ?? '', metadata)];
  const files = new Map<string, string>();
  for (const { kind, schema } of resourceKinds) {
    const { description, properties } = jsonSchemaOf(schema);
    const summary = `${description} These are the fields of its \`spec\`; its schema is [${schemaFile(kind)}](../${schemaFile(kind)}).`;
    sections.push(section(kind, summary, properties?.spec));
    const forEditors = {
      title: `Davit ${kind}`,
      ...allowEmpty(z.toJSONSchema(schema, { target: 'draft-7', io: 'input' }) as JsonSchema),
    };
    files.set(schemaFile(kind), `${JSON.stringify(forEditors, undefined, 2)}\n`);
  }
  files.set(anyKindFile, `${JSON.stringify(anyKindSchema(), undefined, 2)}\n`);
  const crds = resourceCrds().map((crd) => `---\n${writeYaml(crd).trimEnd()}\n`);
  files.set('deploy/crds/davit.yaml', ['# Generated by `npm run reference`. Do not edit.\n', ...crds].join(''));
  return files.set('docs/reference.md', sections.join('\n'));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [name, text] of generatedFiles()) {
    const path = join(import.meta.dirname, '..', name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

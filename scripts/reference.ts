// Writes the field reference and the editors' JSON Schemas from the schemas in src/spec.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { apiVersion } from '../src/spec/fields.ts';
import { type JsonSchema, jsonSchemaOf } from '../src/spec/json-schema.ts';
import { resourceKinds } from '../src/spec/kinds.ts';

const schemaFile = (kind: string): string => `schemas/${kind.toLowerCase()}.json`;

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

For completion in an editor that uses the YAML language server, start the file with a comment that names the kind's schema:

\`\`\`yaml
# yaml-language-server: $schema=path/to/davit/${schemaFile('Release')}
\`\`\`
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

/** The text of each generated file, by its path from the project's root. */
export function generatedFiles(): Map<string, string> {
  const metadata = jsonSchemaOf(resourceKinds[0].schema).properties?.metadata;
  const sections = [introduction, section('Metadata', metadata?.description ?? '', metadata)];
  const files = new Map<string, string>();
  for (const { kind, schema } of resourceKinds) {
    const { description, properties } = jsonSchemaOf(schema);
    const summary = `${description} These are the fields of its \`spec\`; its schema is [${schemaFile(kind)}](../${schemaFile(kind)}).`;
    sections.push(section(kind, summary, properties?.spec));
    const forEditors = { title: `Davit ${kind}`, ...z.toJSONSchema(schema, { target: 'draft-7', io: 'input' }) };
    files.set(schemaFile(kind), `${JSON.stringify(forEditors, undefined, 2)}\n`);
  }
  return files.set('docs/reference.md', sections.join('\n'));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [name, text] of generatedFiles()) {
    const path = join(import.meta.dirname, '..', name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

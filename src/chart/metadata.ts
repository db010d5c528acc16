import { isObject, type Json } from '../base/json.ts';
import { parseVersion, tryParse } from '../go/semver.ts';
import { fieldText } from '../go/yaml/field-text.ts';
import { readYaml } from '../go/yaml/read.ts';
import { chargeFor } from './allowance.ts';
import { Fields } from './fields.ts';
import { isDateTime } from './schema/formats.ts';
import type { ChartDependency, ChartFile, ChartLock, ChartMetadata } from './types.ts';

function fieldsOf({ name, data }: ChartFile): Fields {
  return Fields.ofDocument(chargeFor(readYaml(data, { file: name, typedNumbers: true })), name);
}

/** Helm turns every kind of white space in metadata into a space, and drops what cannot be printed. */
function printable(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  return text.replace(/\p{White_Space}/gu, ' ').replace(/\p{C}/gu, '');
}

function withoutEmpty<T extends object>(fields: T): T {
  const present = ([, value]: [string, unknown]) => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  return Object.fromEntries(Object.entries(fields).filter(present)) as T;
}

function readImport(entry: Json): NonNullable<ChartDependency['import-values']> {
  if (typeof entry === 'string') return [entry];
  if (!isObject(entry)) return [];
  return [{ child: fieldText(entry.child) ?? '<nil>', parent: fieldText(entry.parent) ?? '<nil>' }];
}

function readDependency(fields: Fields): ChartDependency {
  const alias = fields.text('alias');
  if (!/^[\w-]*$/.test(alias)) throw fields.invalid('alias', 'may hold only letters, digits, "-" and "_"');
  return {
    name: printable(fields.text('name')),
    repository: printable(fields.text('repository')),
    ...withoutEmpty({
      version: printable(fields.text('version')),
      condition: printable(fields.text('condition')),
      tags: fields.textList('tags').map(printable),
      enabled: fields.flag('enabled'),
      'import-values': fields.list('import-values')?.flatMap(readImport),
      alias,
    }),
  };
}

function readDependencies(fields: Fields): ChartDependency[] | undefined {
  const dependencies = fields.structList('dependencies')?.map(readDependency);
  const names = new Set<string>();
  for (const { name, alias = name } of dependencies ?? []) {
    if (names.has(alias)) throw fields.invalid('dependencies', `name "${alias}" twice; give one of them an alias`);
    names.add(alias);
  }
  return dependencies;
}

function validate({ name, version, type = 'application' }: ChartMetadata, fields: Fields): void {
  if (!name) throw fields.invalid('name', 'is required');
  if (name === '.' || name === '..' || name.includes('/')) throw fields.invalid('name', `"${name}" must not be a path`);
  if (!version) throw fields.invalid('version', 'is required');
  if (!tryParse(parseVersion, version)) throw fields.invalid('version', `"${version}" is not a version like 1.2.3`);
  if (type !== 'application' && type !== 'library') throw fields.invalid('type', 'must be application or library');
}

/** `Chart.yaml`, with the dependencies of `requirements.yaml` if that file has the key. */
export function readMetadata(chartFile: ChartFile, requirements: ChartFile | undefined): ChartMetadata {
  const fields = fieldsOf(chartFile);
  const line = (key: string): string => printable(fields.text(key));
  const metadata: ChartMetadata = withoutEmpty({
    name: line('name'),
    home: line('home'),
    sources: fields.textList('sources').map(printable),
    version: fields.text('version'),
    description: line('description'),
    keywords: fields.textList('keywords').map(printable),
    maintainers: fields.structList('maintainers')?.map((maintainer) => {
      const [name, email, url] = ['name', 'email', 'url'].map((key) => printable(maintainer.text(key)));
      return withoutEmpty({ name, email, url });
    }),
    icon: line('icon'),
    apiVersion: fields.text('apiVersion') || 'v1',
    condition: line('condition'),
    tags: line('tags'),
    appVersion: line('appVersion'),
    deprecated: fields.flag('deprecated'),
    annotations: fields.textMap('annotations'),
    kubeVersion: line('kubeVersion'),
    type: fields.text('type'),
  });
  validate(metadata, fields);
  const required = requirements && fieldsOf(requirements);
  // An empty list stays: without any list, Helm also ignores the conditions and aliases of the charts further down.
  const dependencies = readDependencies(required?.has('dependencies') ? required : fields);
  return dependencies ? { ...metadata, dependencies } : metadata;
}

export function readLock(file: ChartFile): ChartLock {
  const fields = fieldsOf(file);
  // This goes into release records, and Helm skips a record whose times it cannot read.
  const generated = fields.text('generated');
  if (generated && !isDateTime(generated))
    throw fields.invalid('generated', 'must be a time such as 2024-01-31T12:00:00Z');
  return {
    ...withoutEmpty({ generated, digest: fields.text('digest') }),
    dependencies: fields.structList('dependencies')?.map(readDependency) ?? [],
  };
}

import * as z from 'zod';
import { DavitError } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { anyMap, anyOf, exactlyOne, namespaceName, objectName, rule, text } from '../../spec/fields.ts';
import { formatPath, validate } from '../../spec/validate.ts';

// Unknown fields pass, as in Glasskube: a repository may be written for a newer reader.

const scalar = anyOf<string | number | boolean>(
  (value) => ['string', 'number', 'boolean'].includes(typeof value),
  'text',
).transform(String);
const prose = z
  .string()
  .nullish()
  .transform((value) => value ?? '');
const port = z.int().min(1).max(65_535);
const listOf = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);

/** `apiGroup` holds an API version, or just a group. */
const objectReference = z.object({ apiGroup: prose, kind: text, name: text, namespace: z.string().optional() });

const target = z
  .object({
    chartName: text.optional(),
    resource: objectReference.optional(),
    patch: z.object({ op: text, path: text }),
    valueTemplate: z.string().optional(),
  })
  .check(rule((fields, complain) => void exactlyOne(fields, ['chartName', 'resource'], complain)));

const setting = z.object({
  type: z.enum(['text', 'number', 'boolean', 'options']),
  metadata: z.object({ label: prose, description: prose, hints: listOf(scalar) }).optional(),
  defaultValue: scalar.nullish().transform((value) => value || undefined),
  options: listOf(scalar),
  constraints: z
    .object({
      required: z.boolean().optional(),
      min: z.int().optional(),
      max: z.int().optional(),
      minLength: z.int().optional(),
      maxLength: z.int().optional(),
      pattern: z.string().optional(),
    })
    .default({}),
  targets: listOf(target),
});

const chartFields = { chartName: text, chartVersion: scalar, values: anyMap.optional() };
const helm = z
  .object({ ...z.object(chartFields).partial().shape, repositoryUrl: text, releases: listOf(z.object(chartFields)) })
  .check(
    rule(({ releases, chartName }, complain) => {
      if (chartName === undefined && !(Array.isArray(releases) && releases.length > 0))
        complain('needs chartName or releases');
    }),
  );

const requirement = { name: objectName, version: scalar.optional() };

const definitionFile = z.object({
  name: objectName,
  shortDescription: prose,
  longDescription: prose,
  iconUrl: prose,
  references: listOf(z.object({ label: prose, url: prose })),
  scope: z.enum(['Cluster', 'Namespaced']).default('Cluster'),
  defaultNamespace: namespaceName.optional(),
  helm: helm.optional(),
  manifests: listOf(z.object({ url: text, defaultNamespace: namespaceName.optional() })),
  kustomize: anyOf((value) => value === null, 'left out: neither Glasskube nor Davit runs it').optional(),
  valueDefinitions: z.record(z.string(), setting).default({}),
  transformations: listOf(
    z.object({ source: z.object({ path: text, resource: objectReference.optional() }), targets: listOf(target) }),
  ),
  transitiveResources: listOf(objectReference),
  dependencies: listOf(z.object(requirement)),
  components: listOf(
    z.object({
      ...requirement,
      installedName: objectName.optional(),
      values: z.record(z.string(), z.object({ value: scalar })).default({}),
    }),
  ),
  entrypoints: listOf(
    z.object({
      name: z.string().optional(),
      serviceName: text,
      port,
      localPort: port.optional(),
      scheme: z
        .string()
        .regex(/^[a-z][a-z0-9+.-]*$/, 'must be a URL scheme, such as https')
        .default('http'),
    }),
  ),
});

export interface PackageChart {
  repository: string;
  name: string;
  version: string;
  values: JsonObject;
  /** It is an entry of `helm.releases`, whose release names end in the chart's. */
  isListed: boolean;
}

/** One version of a package. */
export interface Definition extends Omit<z.output<typeof definitionFile>, 'helm' | 'kustomize'> {
  version: string;
  charts: PackageChart[];
}

export type SettingDefinition = z.output<typeof setting>;
export type Target = z.output<typeof target>;
export type ObjectReference = z.output<typeof objectReference>;
export type Entrypoint = Definition['entrypoints'][number];

/** `content` is that of a `package.yaml`, and `where` names the file. */
export function parseDefinition(content: unknown, version: string, where: string): Definition {
  const { value, faults } = validate(definitionFile, content);
  if (faults) {
    const lines = faults.map(({ path, message }) => `${formatPath(path) || 'it'} ${message}`);
    throw new DavitError('invalid-package', `${where} is not a valid package: ${lines.join('; ')}`);
  }
  const { helm, kustomize: _, ...rest } = value;
  const isListed = (helm?.releases.length ?? 0) > 0;
  const charts = (helm ? (isListed ? helm.releases : [helm]) : []).map((chart) => ({
    repository: helm?.repositoryUrl ?? '',
    name: chart.chartName ?? '',
    version: chart.chartVersion ?? '',
    values: chart.values ?? {},
    isListed,
  }));
  return { ...rest, version, charts };
}

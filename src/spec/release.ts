import * as z from 'zod';
import { isObject, type Json, type JsonObject, valueAt } from '../base/json.ts';
import { labelPattern, longestReleaseName, subdomainPattern } from '../base/names.ts';
import { once } from '../base/once.ts';
import { chartReference } from './chart-reference.ts';
import {
  anyMap,
  anyOf,
  duration,
  exactlyOne,
  flag,
  namespaceName,
  objectName,
  releaseName,
  resourceFields,
  rule,
  text,
} from './fields.ts';
import { postRenderSettings } from './post-render.ts';
import { runnerFields, runnerRule } from './runner.ts';

const defaultValuesKey = 'values.yaml';

/** A values file holds only float64, but the API server's JSON arrives with a bigint for each integer past 2^53. */
function withHugeIntegersAsFloats(value: Json): Json {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? value : Number(value);
  if (Array.isArray(value)) return value.map(withHugeIntegersAsFloats);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withHugeIntegersAsFloats(item)]));
}

const valuesSource = z
  .strictObject({
    file: text.optional().describe('A file, relative to the resource file.'),
    configMap: objectName.optional().describe("A ConfigMap in the resource's namespace."),
    secret: objectName.optional().describe("A Secret in the resource's namespace."),
    key: text.default(defaultValuesKey).describe('The key of the ConfigMap or Secret.'),
    targetPath: text
      .optional()
      .describe('Put the content at this path, such as `db.password`, as one string, instead of reading it as YAML.'),
    typed: flag(false).describe(
      'With `targetPath`, read the content as `--set` does: `3`, `true`, `null` and `{a,b}` are not strings unless quoted.',
    ),
    overridesValues: flag(false).describe('Lay this entry over `values`, instead of under it.'),
    optional: flag(false).describe('Skip this entry if the file, object or key is missing.'),
  })
  .check(
    rule((fields, complain) => {
      const source = exactlyOne(fields, ['file', 'configMap', 'secret'], complain);
      if (source === 'file' && fields.key !== defaultValuesKey)
        complain('goes with configMap or secret, not with file', 'key');
      if (fields.typed === true && fields.targetPath === undefined) complain('goes with targetPath', 'typed');
    }),
  );

const readinessRule = z
  .strictObject({
    kind: text.describe('The kind of the objects that the rule is for.'),
    group: z.string().optional().describe('Their API group, `""` for the core group. Default: any group.'),
    name: text.optional().describe('The name of one object. Default: every object of the kind.'),
    condition: text.optional().describe('Ready when the status condition of this type is True.'),
    field: text.optional().describe('Ready when this field, such as `status.phase`, holds the value of `equals`.'),
    equals: anyOf<string | number | boolean>(
      (value) => ['string', 'number', 'boolean'].includes(typeof value),
      'text, a number, true or false',
    )
      .optional()
      .describe('The text, number or boolean that `field` must hold.'),
    ignore: z.literal(true).optional().describe('Do not wait for these objects.'),
  })
  .check(
    rule((fields, complain) => {
      const test = exactlyOne(fields, ['condition', 'field', 'ignore'], complain);
      if (test === 'field' && fields.equals === undefined) complain('is required with field', 'equals');
      if (test && test !== 'field' && fields.equals !== undefined)
        complain(`goes with field, not with ${test}`, 'equals');
    }),
  );

const exemption = z.strictObject({
  kind: text.optional().describe('The kind of the objects. Default: any kind.'),
  name: text.optional().describe('The name of one object. Default: any name.'),
  paths: z
    .array(z.string().regex(/^\//, 'must be a JSON pointer, such as /spec/replicas'))
    .min(1)
    .describe('The fields, as JSON pointers such as `/spec/replicas`.'),
});

const driftSettings = z.strictObject({
  mode: z
    .enum(['repair', 'report'])
    .default('repair')
    .describe('Whether the controller restores an edited or deleted object, or only reports it in `status`.'),
  exempt: z.array(exemption).default([]).describe('Fields that keep their live value unless the chart changes them.'),
});

const dependency = z
  .string()
  .regex(new RegExp(`^(?:${labelPattern}/)?${subdomainPattern}$`), 'must be a name or namespace/name, in lower case');

const kindAndName = z.string().regex(/^[A-Z][A-Za-z0-9]*\/[^/\s]+$/, 'must be Kind/name, such as Job/migrate');

/** What describes one release, wherever it is declared. */
export const releaseFields = {
  chart: chartReference.describe(
    'Where the chart comes from. Set one of `path`, `repository`, `url`, `git` and `image`.',
  ),
  targetNamespace: namespaceName
    .optional()
    .describe("The namespace of the release, which is created if missing. Default: the resource's namespace."),
  valuesFrom: z
    .array(valuesSource)
    .default([])
    .describe('Values kept elsewhere, merged in order. Each entry sets one of `file`, `configMap` and `secret`.'),
  values: anyMap
    .overwrite((values) => withHugeIntegersAsFloats(values) as JsonObject)
    .default({})
    .describe('Values as in a Helm values file, laid over `valuesFrom`. A `null` removes a default of the chart.'),
  dependsOn: z
    .array(dependency)
    .default([])
    .describe('The resources that must be ready first, each as `name` or `namespace/name`.'),
  timeout: duration.default('5m').describe('How long to wait for hooks and for objects to become ready.'),
  interval: duration
    .default('5m')
    .describe('How often the controller looks for a new chart, unless its version, digest or commit is fixed.'),
  ...runnerFields,
  serviceAccountName: objectName
    .optional()
    .describe("The service account in the resource's namespace whose rights the release is deployed with."),
  suspend: flag(false).describe('Leave the release as it is, whatever else changes.'),
  wait: flag(true).describe('Wait until the objects are ready before the release counts as deployed.'),
  runTests: flag(false).describe(
    "Run the chart's tests at the end of each install and upgrade, which fails if they do.",
  ),
  drift: driftSettings
    .default({ mode: 'repair', exempt: [] })
    .describe('What becomes of changes that others make to the objects.'),
  rollbackOnFailure: flag(true).describe('Go back to the last good revision when an upgrade fails.'),
  historyLimit: z.int32().min(0).default(10).describe('How many revisions to keep; 0 keeps all of them.'),
  deleteData: flag(false).describe(
    'Let prune, rollback and uninstall delete claims, volumes, namespaces and CRDs, which are otherwise kept.',
  ),
  takeOwnership: flag(false).describe('Adopt objects that exist already and do not belong to this release.'),
  recreate: z
    .array(kindAndName)
    .default([])
    .describe('Objects, each as `Kind/name`, that may be deleted and made again when an immutable field changes.'),
  skipCrds: flag(false).describe("Do not create or update the CRDs in the chart's `crds/` folder."),
  skipHooks: flag(false).describe("Do not run the chart's hooks."),
  skipSchemaValidation: flag(false).describe("Do not check the values against the chart's `values.schema.json`."),
  readiness: z
    .array(readinessRule)
    .default([])
    .describe('What ready means for objects with an unusual status. Each rule sets `condition`, `field` or `ignore`.'),
  postRender: z
    .lazy(postRenderSettings)
    .optional()
    .describe("Changes to the chart's output, made before it is deployed."),
};

const anyRelease = once(() => z.object(releaseFields));

/** Fills in the defaults of a release that Davit itself describes. */
export function completeRelease(given: Partial<z.input<ReturnType<typeof anyRelease>>>): ReleaseFields {
  return anyRelease().parse(given, { jitless: true });
}

const releaseSpec = () =>
  z
    .strictObject({
      releaseName: releaseName.optional().describe('The name of the Helm release. Default: `metadata.name`.'),
      storageNamespace: namespaceName
        .optional()
        .describe(
          "Where the release's records are kept, for one that Flux installed. Default: the release's namespace.",
        ),
      ...releaseFields,
    })
    .check(runnerRule);

/** For a resource whose one release is named after it, unless `spec.releaseName` is set. */
export const releaseNameRule: z.core.$ZodCheck<object> = rule((resource, complain) => {
  const name = valueAt(resource, 'metadata', 'name');
  const isReleaseName = isObject(resource.spec) && resource.spec.releaseName === undefined;
  if (isReleaseName && typeof name === 'string' && name.length > longestReleaseName)
    complain(
      `is too long for a release name, which has at most ${longestReleaseName} characters; shorten it or set spec.releaseName`,
      'metadata.name',
    );
});

type Named = { apiVersion: string; kind: string; metadata: { name: string }; spec: { releaseName?: string } };

export function withReleaseName<R extends Named>(
  resource: R,
): Pick<R, 'apiVersion' | 'kind' | 'metadata'> & { spec: R['spec'] & { releaseName: string } } {
  const { apiVersion, kind, metadata, spec } = resource;
  return { apiVersion, kind, metadata, spec: { ...spec, releaseName: spec.releaseName ?? metadata.name } };
}

export const releaseResource = z
  .strictObject({
    ...resourceFields('Release'),
    get spec() {
      return releaseSpec().describe('The release that should be deployed.');
    },
  })
  .check(releaseNameRule)
  .describe('One Helm release: a chart, its values, and how it is rolled out.')
  .transform(withReleaseName);

export type ValuesSource = z.output<typeof valuesSource>;
export type ReadinessRule = z.output<typeof readinessRule>;
export type ReleaseFields = z.output<z.ZodObject<typeof releaseFields>>;

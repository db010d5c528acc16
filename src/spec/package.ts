import * as z from 'zod';
import { once } from '../base/once.ts';
import { locationFields } from './catalog.ts';
import {
  anyOf,
  duration,
  exactlyOne,
  flag,
  namespaceName,
  objectName,
  type Parsed,
  releaseName,
  resourceFields,
  rule,
  text,
} from './fields.ts';
import { releaseFields } from './release.ts';
import { runnerFields, runnerRule } from './runner.ts';

export const catalogReference = () =>
  z
    .strictObject(
      { name: objectName.optional().describe("A Catalog in the resource's namespace."), ...locationFields() },
      { error: ({ input }) => (typeof input === 'string' ? 'must be a map, such as {name: main}' : undefined) },
    )
    .check(
      rule((fields, complain) => {
        const source = exactlyOne(fields, ['name', 'url', 'path'], complain);
        for (const field of ['secretRef', 'auth'])
          if (source && source !== 'url' && fields[field] !== undefined)
            complain(`goes with url, not with ${source}`, field);
      }),
    );

const settingSource = () =>
  z
    .strictObject({
      name: text.describe('The setting.'),
      configMap: objectName.optional().describe("A ConfigMap in the resource's namespace."),
      secret: objectName.optional().describe("A Secret in the resource's namespace."),
      package: objectName.optional().describe('Another package: a cluster-wide one, or one of this namespace.'),
      key: text.describe("The key of the ConfigMap or Secret, or the name of the other package's setting."),
    })
    .check(rule((fields, complain) => void exactlyOne(fields, ['configMap', 'secret', 'package'], complain)));

// YAML has already turned 1.10 into 1.1, so a fraction cannot be taken for the text that was meant.
export const settingValue = anyOf<string | number | boolean>(
  (value) => typeof value === 'string' || typeof value === 'boolean' || Number.isSafeInteger(value),
  'text, a whole number, true or false; put anything else in quotes',
);

/** The fields of Release that apply to each release of a package. */
const rolloutFields = once(() => ({
  ...z.object(releaseFields).pick({
    timeout: true,
    wait: true,
    drift: true,
    rollbackOnFailure: true,
    historyLimit: true,
    deleteData: true,
    takeOwnership: true,
    recreate: true,
    readiness: true,
  }).shape,
  runner: z
    .enum(['inline', 'job'])
    .default('inline')
    .describe("What deploys its releases: Davit's own process, or Davit in a Kubernetes Job for each."),
  job: runnerFields.job,
}));

/** Picks them from a Package's spec. */
export const rolloutSpec = once(() => z.object(rolloutFields()));

export const packageSpec = once(() =>
  z
    .strictObject({
      catalog: catalogReference()
        .optional()
        .describe(
          "Where the package comes from. Set `name`, `url` or `path`. Default: the namespace's default Catalog.",
        ),
      package: objectName.optional().describe('The entry of the catalogue. Default: `metadata.name`.'),
      version: text
        .optional()
        .describe("A version or a range. An installed version stays while it fits. Default: the catalogue's latest."),
      autoUpdate: flag(false).describe('Move to the newest version that fits `version` and every dependant.'),
      interval: duration.default('5m').describe('How often the controller looks at the catalogue.'),
      settings: z.record(z.string(), settingValue).default({}).describe("The package's settings, by name."),
      settingsFrom: z
        .array(settingSource())
        .default([])
        .describe('Settings kept elsewhere. Each sets one of `configMap`, `secret` and `package`. `settings` wins.'),
      valuesFrom: releaseFields.valuesFrom,
      values: releaseFields.values.describe(
        "Helm values for the package's own charts, laid over what the settings give.",
      ),
      targetNamespace: namespaceName
        .optional()
        .describe(
          "Where it is installed. Default: a cluster-wide package's own choice, else the resource's namespace.",
        ),
      releaseName: releaseName
        .optional()
        .describe("The name of its chart's release. Default: `<name>-<package>`, or `<name>` from a Helm repository."),
      adoptManifests: flag(false).describe('Adopt the objects of its plain manifests if they exist already.'),
      dependsOn: releaseFields.dependsOn,
      serviceAccountName: releaseFields.serviceAccountName,
      suspend: flag(false).describe('Leave the package as it is, whatever else changes.'),
      ...rolloutFields(),
    })
    .check(runnerRule),
);

export const packageResource = z
  .strictObject({
    ...resourceFields('Package'),
    get spec() {
      return packageSpec().describe('The package that should be installed.');
    },
  })
  .describe('An entry of a catalogue, installed with its settings, its components and what it depends on.');

export type PackageSpec = Parsed<typeof packageSpec>;
export type PackageResource = z.output<typeof packageResource>;
export type SettingSource = Parsed<typeof settingSource>;

import * as z from 'zod';
import { duration, exactlyOne, flag, namespaceName, objectName, resourceFields, rule, text } from './fields.ts';
import { catalogReference, settingValue } from './package.ts';
import { releaseFields } from './release.ts';

/** Where the text of a setting or a variable is kept. */
export const envSource = () =>
  z
    .strictObject({
      name: text.describe('The name of the setting.'),
      configMap: objectName.optional().describe("A ConfigMap in the resource's namespace."),
      secret: objectName.optional().describe("A Secret in the resource's namespace."),
      key: text.optional().describe('The key of the ConfigMap or Secret. Default: `name`.'),
    })
    .check(rule((fields, complain) => void exactlyOne(fields, ['configMap', 'secret'], complain)));

export const userName = namespaceName;

const appSpec = () =>
  z
    .strictObject({
      owner: userName.describe('The user whose app this is.'),
      chart: releaseFields.chart
        .optional()
        .describe('A chart with an `OlaresManifest.yaml`. Set one of `path`, `repository`, `url` and `git`.'),
      entry: objectName.optional().describe('An app of a catalogue, in place of `chart`.'),
      catalog: catalogReference()
        .optional()
        .describe("The catalogue of `entry`. Set `name`, `url` or `path`. Default: the namespace's default Catalog."),
      platform: objectName.default('default').describe("The Platform, in the resource's namespace."),
      instance: z
        .string()
        .regex(/^[a-z][a-z0-9]{0,29}$/, 'must be at most 30 lower-case letters and digits, with a letter first')
        .optional()
        .describe(
          "The app's name, for a further instance of a chart that allows several. Default: the manifest's name.",
        ),
      env: z.record(z.string(), settingValue).default({}).describe("The settings of the manifest's `envs`, by name."),
      envFrom: z
        .array(envSource())
        .default([])
        .describe('Settings kept elsewhere. Each sets one of `configMap` and `secret`. `env` wins.'),
      accelerator: text
        .optional()
        .describe(
          "The mode to run in, of those in the manifest's `spec.accelerator`. Default: a GPU mode that fits, else `cpu`.",
        ),
      values: releaseFields.values.describe(
        "Helm values, laid over the chart's own and under those that Davit injects.",
      ),
      stopped: flag(false).describe('Scale the app to zero, and keep its data and its replica counts.'),
      wait: flag(true).describe('Wait until the workloads are ready and each entrance has a ready pod.'),
      timeout: duration.default('30m').describe('How long to wait for hooks, and for the app to run.'),
      unschedulableTimeout: duration
        .default('10m')
        .describe('How long a pod may go without a node before the app is kept and stopped.'),
      deleteData: flag(false).describe(
        'Let an uninstall delete claims, namespaces and databases, which are otherwise kept.',
      ),
      deleteShared: flag(false).describe('Let an uninstall remove the shared server too, unless other apps need it.'),
      ...z.object(releaseFields).pick({
        interval: true,
        drift: true,
        historyLimit: true,
        takeOwnership: true,
        recreate: true,
        readiness: true,
        dependsOn: true,
      }).shape,
      serviceAccountName: objectName
        .optional()
        .describe("The service account in the resource's namespace whose rights the app is installed with."),
      suspend: flag(false).describe('Leave the app as it is, whatever else changes.'),
    })
    .check(
      rule((fields, complain) => {
        const { chart, catalog } = fields;
        if (exactlyOne(fields, ['chart', 'entry'], complain) === 'chart' && catalog !== undefined)
          complain('goes with entry, not with chart', 'catalog');
        if ((chart as { image?: unknown } | undefined)?.image !== undefined)
          complain("cannot hold an App's chart, whose manifest is read first", 'chart.image');
      }),
    );

export const appResource = z
  .strictObject({
    ...resourceFields('App'),
    get spec() {
      return appSpec().describe('The app that should be installed.');
    },
  })
  .describe("One user's application from an Olares chart, with its databases, login and entrances.");

export type AppResource = z.output<typeof appResource>;
export type AppSpec = AppResource['spec'];

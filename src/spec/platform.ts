import * as z from 'zod';
import { envSource, userName } from './app.ts';
import { flag, objectName, resourceFields, text } from './fields.ts';
import { settingValue } from './package.ts';
import { accessFields } from './platform-access.ts';
import { platformMiddleware } from './platform-middleware.ts';
import { releaseFields } from './release.ts';

const nodePath = () =>
  z
    .string()
    .regex(/^(?:\/[^/\s]+)+\/?$/, 'must be an absolute path without spaces, such as /var/lib/davit')
    .refine((path) => !path.split('/').includes('..'), 'must not hold ".."');

const variables = (example: string) => ({
  env: z
    .record(z.string(), settingValue)
    .default({})
    .describe(`Variables that a setting takes with \`valueFrom\`, such as \`${example}\`.`),
  envFrom: z.array(envSource()).default([]).describe('Variables kept elsewhere. `env` wins.'),
});

const user = () =>
  z.strictObject({
    zone: objectName.optional().describe("The user's own domain. Default: `<user>.<domain>`."),
    ...variables('OLARES_USER_EMAIL'),
  });

const platformSpec = () =>
  z.strictObject({
    domain: objectName.describe("The cluster's domain. An owner's apps get hosts under `<owner>.<domain>`."),
    admins: z.array(userName).min(1).describe('The owners who may install shared, cluster-scoped and admin-only apps.'),
    storageRoot: nodePath().default('/var/lib/davit').describe("The folder on the node that holds the apps' folders."),
    storageNode: objectName
      .optional()
      .describe('The node that has `storageRoot`. Default: one that is chosen at install, and then kept.'),
    externalRoot: nodePath().optional().describe('The folder on the node where external disks are mounted.'),
    storageImage: text
      .default('busybox:1.37')
      .describe("An image with `sh` and `chown`, for the init container that hands an app's folders to uid 1000."),
    deviceName: text.default('selfhosted').describe('The name of the hardware, which a few charts tune themselves to.'),
    ...variables('OLARES_SYSTEM_CDN_SERVICE'),
    users: z.record(userName, user()).default({}).describe('What is particular to an owner, by name.'),
    middleware: platformMiddleware(),
    ...accessFields(),
    trustedApps: z
      .array(objectName)
      .default([])
      .describe("The Apps, by resource name, whose charts a controller applies with the App's rights, unconfined."),
    dependsOn: releaseFields.dependsOn,
    serviceAccountName: objectName
      .optional()
      .describe("The service account in the resource's namespace that the controller stores the Platform with."),
    suspend: flag(false).describe('Leave the Platform as it was last applied.'),
  });

export const platformResource = z
  .strictObject({
    ...resourceFields('Platform'),
    get spec() {
      return platformSpec().describe('What the cluster offers.');
    },
  })
  .describe('What the Apps of a namespace may count on: a domain, storage, database servers, login and ingress.');

export type PlatformResource = z.output<typeof platformResource>;
export type PlatformSpec = PlatformResource['spec'];

import * as z from 'zod';
import { once } from '../base/once.ts';
import { duration, exactlyOne, flag, objectName, resourceFields, rule, text } from './fields.ts';
import { releaseFields } from './release.ts';

const credential = () =>
  z
    .strictObject({
      value: text.optional().describe('The text itself.'),
      secret: objectName.optional().describe("A Secret in the resource's namespace."),
      key: text.optional().describe('The key of that Secret.'),
    })
    .check(
      rule((fields, complain) => {
        if (exactlyOne(fields, ['value', 'secret'], complain) === 'secret' && fields.key === undefined)
          complain('is required with secret', 'key');
      }),
    )
    .optional();

/** Where a catalogue is, and how to get into it. */
export const locationFields = once(() => ({
  url: text
    .optional()
    .describe(
      'The address of a Glasskube repository, a Helm repository, or a git repository of Olares apps, as in `https://…/apps.git#main`.',
    ),
  path: text.optional().describe('A folder that holds one, relative to the resource file.'),
  secretRef: z
    .strictObject({ name: objectName.describe('The name of the Secret.') })
    .optional()
    .describe("A Secret in the resource's namespace with credentials, under the same keys as for a chart."),
  auth: z
    .strictObject({
      username: credential().describe('The user, for basic authentication. Set `value`, or `secret` and `key`.'),
      password: credential().describe('The password. Set `value`, or `secret` and `key`.'),
      token: credential().describe('A bearer token. Set `value`, or `secret` and `key`.'),
    })
    .optional()
    .describe('Credentials one by one, for Secrets with other keys. They win over `secretRef`.'),
}));

const catalogSpec = () =>
  z
    .strictObject({
      ...locationFields(),
      default: flag(false).describe('Serve the Packages of this namespace that name no catalogue.'),
      interval: duration.default('5m').describe('How often the controller checks that the catalogue can be read.'),
      dependsOn: releaseFields.dependsOn,
      serviceAccountName: objectName
        .optional()
        .describe("The service account in the resource's namespace whose rights its Secrets are read with."),
      suspend: flag(false).describe('Leave the catalogue as it was last applied.'),
    })
    .check(rule((fields, complain) => void exactlyOne(fields, ['url', 'path'], complain)));

export const catalogResource = z
  .strictObject({
    ...resourceFields('Catalog'),
    get spec() {
      return catalogSpec().describe('Where the catalogue is.');
    },
  })
  .describe(
    'A Glasskube repository, a Helm repository or a folder of Olares apps, under a name that Packages, Apps and commands can use.',
  );

export type CatalogLocation = z.output<z.ZodObject<ReturnType<typeof locationFields>>>;
export type CatalogResource = z.output<typeof catalogResource>;

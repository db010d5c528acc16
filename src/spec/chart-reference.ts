import * as z from 'zod';
import { exactlyOne, flag, listWords, objectName, rule, text } from './fields.ts';

const verify = z
  .strictObject({
    keyring: text.optional().describe('A file of OpenPGP public keys, relative to the resource file.'),
    secretRef: z
      .strictObject({
        name: objectName.describe('The name of the Secret.'),
        key: text.default('pubring.gpg').describe('The key of the Secret that holds the keyring.'),
      })
      .optional()
      .describe("A Secret in the resource's namespace that holds the public keys."),
  })
  .check(rule((fields, complain) => void exactlyOne(fields, ['keyring', 'secretRef'], complain)));

/** The sources that each of the other fields makes sense with. */
const sourcesOfField: Record<string, string[]> = {
  name: ['repository'],
  version: ['repository', 'git'],
  ref: ['git'],
  secretRef: ['repository', 'url', 'git'],
  verify: ['path', 'repository', 'url', 'git'],
};

const notAMap = 'must be a map, such as {path: ./web} or {repository: https://..., name: web}';

const chartFields = z
  .strictObject(
    {
      path: text
        .optional()
        .describe('A chart folder or .tgz, relative to the resource file. With `git` or `image`, its place there.'),
      repository: text.optional().describe('A chart repository: `https://...` or `oci://...`. Needs `name`.'),
      name: text.optional().describe('The name of the chart in `repository`.'),
      version: text
        .optional()
        .describe(
          'A version, a range such as `^1.2`, or an OCI digest. Default: the newest stable version. With `git`, a range of tags.',
        ),
      url: text.optional().describe('The address of a chart archive.'),
      git: text.optional().describe('The address of a git repository that holds the chart.'),
      ref: text.optional().describe('The branch, tag or commit of `git`. Default: its default branch.'),
      image: text.optional().describe('A container image that holds the chart at `path`. Needs `runner: job`.'),
      secretRef: z
        .strictObject({ name: objectName.describe('The name of the Secret.') })
        .optional()
        .describe("A Secret in the resource's namespace with credentials for the source."),
      plainHttp: flag(false).describe('Speak HTTP instead of HTTPS to an OCI registry.'),
      passCredentials: z
        .boolean()
        .optional()
        .describe("Send the login also to other hosts that the repository's index names."),
      verify: verify
        .optional()
        .describe(
          'Refuse the chart unless its provenance is signed by one of these keys. Set `keyring` or `secretRef`.',
        ),
    },
    { error: ({ input }) => (typeof input === 'string' ? notAMap : undefined) },
  )
  .check(
    rule((fields, complain) => {
      const sources = (fields.git ?? fields.image) === undefined ? fields : { ...fields, path: undefined };
      const source = exactlyOne(sources, ['path', 'repository', 'url', 'git', 'image'], complain);
      if (source === undefined) return;
      if (source === 'repository' && fields.name === undefined) complain('is required with repository', 'name');
      if (source === 'image' && !String(fields.path).startsWith('/'))
        complain('must be an absolute path in the image, such as /charts/web', 'path');
      if (source === 'git' && fields.ref !== undefined && fields.version !== undefined)
        complain('picks a tag, so it cannot go with ref', 'version');
      for (const [field, allowed] of Object.entries(sourcesOfField)) {
        if (fields[field] !== undefined && !allowed.includes(source))
          complain(`goes with ${listWords(allowed, 'or')}, not with ${source}`, field);
      }
    }),
  );

type ChartFields = z.output<typeof chartFields>;
type Only<Source> = Source & {
  [Field in Exclude<
    'path' | 'repository' | 'name' | 'version' | 'url' | 'git' | 'ref' | 'image',
    keyof Source
  >]?: undefined;
};

/** The combinations that the rule above lets through. */
export type ChartReference = Pick<ChartFields, 'secretRef' | 'plainHttp' | 'passCredentials' | 'verify'> &
  (
    | Only<{ path: string }>
    | Only<{ repository: string; name: string; version?: string }>
    | Only<{ url: string }>
    | Only<{ image: string; path: string }>
    | Only<{ git: string; ref?: string; version?: string; path?: string }>
  );

export const chartReference = chartFields as z.ZodType<ChartReference, z.input<typeof chartFields>>;

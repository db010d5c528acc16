import * as z from 'zod';
import { messageOf } from '../base/error.ts';
import { mapsAt } from '../base/json.ts';
import { applySet, parsePath } from '../chart/set-values.ts';
import { compileRegexp } from '../go/regexp.ts';
import { parseConstraint, tryParse } from '../go/semver.ts';
import { anyMap, anyOf, apiGroup, flag, type Parsed, releaseName, resourceFields, rule, text } from './fields.ts';
import { releaseFields, releaseNameRule, withReleaseName } from './release.ts';
import { runnerRule } from './runner.ts';

/** With the value `true`, an Addon is enabled whatever its `requirements` say. */
export const skipRequirementsAnnotation = `${apiGroup}/skip-requirements`;

/** Its groups are the whole part, the fraction, and a unit or an exponent. */
export const quantityPattern = /^\+?(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?\d\d?))?$/;

export const quantity = anyOf<string | number>(
  (value) => (typeof value === 'string' || typeof value === 'number') && quantityPattern.test(String(value)),
  'a quantity, such as 500m, 2 or 1Gi',
);

export const valuePath = text.refine(
  parsePath,
  'must be a path of --set, such as server.replicas or classes[0].driver',
);

export function setList(flag: '--set' | '--set-json'): z.ZodArray<z.ZodString> {
  const entry = z.string().superRefine((value, context) => {
    try {
      applySet({}, value, flag);
    } catch (error) {
      context.addIssue(`is not in the syntax of ${messageOf(error)}`);
    }
  });
  return z.array(entry);
}

export const versionRange = text.refine(
  (range) => tryParse(parseConstraint, range),
  'must be a range of versions, such as ">=1.0, <2"',
);

export function isRegexp(pattern: string): boolean {
  return tryParse(compileRegexp, pattern) !== undefined;
}

export const selectorFields = () => ({
  key: z
    .enum(['KubeGitVersion', 'KubeVersion', 'KubeProvider'])
    .describe("What is tested: the server's full version, its `major.minor`, or `--cloud-provider`."),
  operator: z
    .enum(['Contains', 'DoesNotContain', 'MatchRegex', 'DoesNotMatchRegex'])
    .describe('`Contains` and `MatchRegex` hold if any value matches, and the other two if none does.'),
  values: z.array(z.string()).default([]).describe('Pieces of text, or unanchored RE2 patterns.'),
});

const selector = () =>
  z.strictObject(selectorFields()).check(
    rule(({ operator, values }, complain) => {
      const patterns = String(operator).endsWith('Regex') && Array.isArray(values) ? values : [];
      if (patterns.some((pattern) => !isRegexp(String(pattern)))) complain('must all be RE2 patterns', 'values');
    }),
  );

/** Settings and their mapping have one shape, with a value in one where the other has a path. */
function component<
  Count extends z.ZodType,
  Flag extends z.ZodType,
  Name extends z.ZodType,
  List extends z.ZodType,
  Amount extends z.ZodType,
>(types: { count: Count; flag: Flag; name: Name; list: List; amount: Amount }) {
  const amounts = {
    cpu: types.amount.optional().describe('CPU.'),
    memory: types.amount.optional().describe('Memory.'),
  };
  const fields = {
    replicas: types.count.optional().describe('The number of pods.'),
    persistence: types.flag.optional().describe('Whether data is kept on a volume.'),
    storageClass: types.name.optional().describe("The volume's storage class. The setting `-` writes null."),
    storage: types.amount.optional().describe("The volume's size."),
    tolerations: types.list.optional().describe("The pods' tolerations."),
    requests: z.strictObject(amounts).optional().describe('What each pod requests.'),
    limits: z.strictObject(amounts).optional().describe('What each pod is limited to.'),
  };
  const extra = z.strictObject({ name: text.describe('The name that pairs settings with their mapping.'), ...fields });
  return z
    .strictObject({ ...fields, extras: z.array(extra).optional().describe('The same for further parts of the chart.') })
    .check(
      rule((given, complain) => {
        const names = mapsAt(given, 'extras').map(({ name }) => name);
        if (new Set(names).size < names.length) complain('must each have another name', 'extras');
      }),
    );
}

const settings = () =>
  component({
    count: z.int32().min(0),
    flag: z.boolean(),
    name: z.string(),
    list: z.array(anyMap),
    amount: quantity,
  });

const mapping = () =>
  component({ count: valuePath, flag: valuePath, name: valuePath, list: valuePath, amount: valuePath });

const profile = () =>
  z.strictObject({
    name: text.describe('What `status.profile` calls it.'),
    selectors: z.array(selector()).default([]).describe('The clusters that it is for. Every selector must hold.'),
    settings: settings().optional().describe('The settings on those clusters.'),
  });

const addonSpec = () =>
  z
    .strictObject({
      description: z.string().optional().describe('What the add-on is for.'),
      enabled: z
        .boolean()
        .optional()
        .describe('Whether the release is installed. Default: it stays on if it is installed, and off if it is not.'),
      autoInstall: flag(false).describe('Without `enabled`, install it on each cluster that meets the requirements.'),
      requirements: z
        .array(selector())
        .default([])
        .describe('What must all hold of a cluster for it to be enabled there.'),
      releaseName: releaseName.optional().describe('The name of the Helm release. Default: `metadata.name`.'),
      ...releaseFields,
      valuesUrls: z
        .array(z.string().regex(/^https?:\/\/./, 'must be an http or https URL'))
        .default([])
        .describe('Values files on the web, merged in order under `valuesFrom`.'),
      setJson: setList('--set-json').default([]).describe('Values in the syntax of `--set-json`, laid over `values`.'),
      set: setList('--set').default([]).describe('Values in the syntax of `--set`, laid over `setJson`.'),
      settings: settings().optional().describe('Settings that take the place of any profile, even if they are `{}`.'),
      profiles: z
        .array(profile())
        .default([])
        .describe('Default settings. The first whose selectors hold is used, or else the first without selectors.'),
      mapping: mapping()
        .optional()
        .describe("For each setting, its path in the chart's values, as `--set` writes paths."),
      kubeBlocks: z
        .strictObject({
          version: versionRange
            .optional()
            .describe('The versions of KubeBlocks that it needs, where that is installed.'),
        })
        .optional()
        .describe('Marks an add-on of KubeBlocks, which is not disabled while a KubeBlocks Cluster uses it.'),
    })
    .check(runnerRule)
    .check(
      rule(({ runner }, complain) => {
        if (runner === 'flux')
          complain('cannot be flux in an Addon, whose values Flux could not put together', 'runner');
      }),
    );

export const addonResource = z
  .strictObject({
    ...resourceFields('Addon'),
    get spec() {
      return addonSpec().describe('The add-on, and whether it is on.');
    },
  })
  .check(releaseNameRule)
  .describe('A release with a switch, requirements on the cluster, and defaults that depend on the cluster.')
  .transform(withReleaseName);

export type AddonResource = z.output<typeof addonResource>;
export type AddonSpec = AddonResource['spec'];
export type AddonSettings = Parsed<typeof settings>;
export type AddonMapping = Parsed<typeof mapping>;
export type Selector = Parsed<typeof selector>;

import * as z from 'zod';
import { textAt, valueAt } from '../base/json.ts';
import {
  anyMap,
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
import { memberRunnerRule, runnerRule } from './runner.ts';

/** The name goes into labels. */
const longestStackName = 63;

/** Complains of an entry of the list `field` that has the name of an earlier one. */
function uniqueNames(field: string): z.core.$ZodCheck<object> {
  return rule((fields, complain) => {
    const entries = fields[field];
    const names = Array.isArray(entries) ? entries.map((entry) => valueAt(entry, 'name')) : [];
    const twice = names.find((name, index) => typeof name === 'string' && names.indexOf(name) !== index);
    if (twice) complain(`has two entries named ${twice as string}`, field);
  });
}

const container = () => ({
  image: text.describe('The image to run.'),
  serviceAccountName: objectName.optional().describe("The pod's service account, in the release's namespace."),
  podTemplate: anyMap
    .optional()
    .describe("A strategic merge patch for the Job's pod template. The container in it is named `gate`."),
});

const job = () =>
  z.strictObject({
    ...container(),
    command: z.array(z.string()).optional().describe("Default: the image's entry point."),
    args: z.array(z.string()).optional().describe("Default: the image's arguments."),
    env: z.array(anyMap).optional().describe('Variables as in a pod, with `value` or `valueFrom`.'),
  });

const executor = () =>
  z
    .strictObject({
      ...container(),
      data: anyOf<unknown>((value) => value !== null, 'a map, a list or a value')
        .optional()
        .describe('For a custom executor: what it gets as `--data`.'),
      configMapRef: z
        .strictObject({
          name: objectName.describe('Passed as `--configmap-name`.'),
          namespace: namespaceName.optional().describe("Passed as `--configmap-namespace`. Default: the Stack's."),
        })
        .optional()
        .describe('For the Keptn executor: the ConfigMap with its settings.'),
    })
    .check(rule((fields, complain) => void exactlyOne(fields, ['data', 'configMapRef'], complain)));

const gate = () =>
  z
    .strictObject({
      name: namespaceName.describe('The name of the gate.'),
      dependsOn: z
        .array(text)
        .optional()
        .describe('The gates of this member that must pass first. Default: the gate before it in the list.'),
      timeout: duration.optional().describe("How long the gate may take. Default: the member's `timeout`."),
      tests: z.literal(true).optional().describe("Run the chart's tests."),
      job: job().optional().describe('Run a container as a Job. It passes if the container exits with 0.'),
      executor: executor()
        .optional()
        .describe(
          'Run an Orkestra executor as a Job, with the arguments that it expects. Set `data` or `configMapRef`.',
        ),
    })
    .check(rule((fields, complain) => void exactlyOne(fields, ['tests', 'job', 'executor'], complain)));

const subchart = () =>
  z.strictObject({
    name: text.describe('The name of the subchart, or its alias if it has one.'),
    dependsOn: z.array(text).default([]).describe('The subcharts that must be ready first.'),
  });

const { dependsOn, serviceAccountName, rollbackOnFailure: _ofTheStack, ...memberFields } = releaseFields;

const member = () =>
  z
    .strictObject({
      name: releaseName.describe('The name of the member, and of its release.'),
      releaseName: releaseName.optional().describe('The name of the Helm release, if it is not `name`.'),
      dependsOn: z.array(text).default([]).describe('The members that must be ready, and past their gates, first.'),
      ...memberFields,
      subcharts: z
        .array(z.lazy(subchart))
        .default([])
        .describe('With any entry, each subchart becomes a release of its own, and the parent comes last.'),
      subchartPrefix: releaseName
        .optional()
        .describe("A subchart's release is named `<prefix>-<subchart>`. Default: the name of the parent's release."),
      gates: z
        .array(z.lazy(gate))
        .default([])
        .describe('Checks that must pass once the member is ready. Each sets one of `tests`, `job` and `executor`.'),
    })
    .check(uniqueNames('subcharts'), uniqueNames('gates'), runnerRule, memberRunnerRule);

const stackSpec = () =>
  z
    .strictObject({
      releases: z.array(member()).min(1).describe('The members. Each has most of the fields of a Release.'),
      dependsOn,
      rollbackOnFailure: flag(true).describe('When a member fails, take every member back to where it was before.'),
      serviceAccountName,
      suspend: flag(false).describe('Leave every member as it is, whatever else changes.'),
    })
    .check(uniqueNames('releases'));

export const stackResource = z
  .strictObject({
    ...resourceFields('Stack'),
    get spec() {
      return stackSpec().describe('The releases that should be deployed.');
    },
  })
  .check(
    rule((resource, complain) => {
      if ((textAt(resource, 'metadata', 'name')?.length ?? 0) > longestStackName)
        complain(`must have at most ${longestStackName} characters`, 'metadata.name');
    }),
  )
  .describe('A graph of releases that lands whole or is undone whole.');

export type Gate = Parsed<typeof gate>;
export type StackMember = Parsed<typeof member>;
export type StackResource = z.output<typeof stackResource>;

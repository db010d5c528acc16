import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import type { Chart } from '../../chart/types.ts';
import type { Kube } from '../../kube/types.ts';
import { deployRelease } from '../../release/deploy.ts';
import { withSource } from '../../release/objects/definitions.ts';
import { targetsOf } from '../../release/objects/targets.ts';
import { Work } from '../../release/objects/work.ts';
import { Run } from '../../release/run.ts';
import type { ObjectChange, ReleaseRef } from '../../release/types.ts';
import { loadLocalChart } from '../../source/local.ts';
import { resourceCrds } from '../../spec/crds.ts';
import type { Invocation } from '../command.ts';
import { addClusterFlags } from '../flags/cluster.ts';
import { addValueFlags, readValueFlags, type ValueFlags } from '../flags/value.ts';
import { withCluster } from '../helm/connection.ts';
import { inheritValues } from '../helm/reuse-values.ts';
import { addTimeoutFlag, operate, type RunFlags } from '../helm/run-flags.ts';
import { addExamples, describeNamespaceFlag } from '../help.ts';
import { addFormatFlag, type FormatFlags, print } from '../output/format.ts';
import { formatOutcomes } from '../output/outcomes.ts';

interface Flags extends Omit<RunFlags, 'output'>, FormatFlags, ValueFlags {
  image?: string;
  crdsOnly?: boolean;
  resetValues?: boolean;
}

interface Bootstrap {
  release: ReleaseRef;
  chart: Chart;
  flags: Flags;
  invocation: Invocation;
}

const homeNamespace = 'davit-system';

/** Writes the CRDs as an install of the chart would, so an older Davit never takes fields from a newer one's. */
async function installDefinitions(kube: Kube, { release, chart, flags, invocation }: Bootstrap): Promise<void> {
  const documents = resourceCrds().map((object) => ({ path: 'crds', text: '', object }));
  const install = async (run: Run): Promise<ObjectChange[]> => {
    const discovery = await kube.discover(run.call);
    const definitions = targetsOf(documents, { run, discovery, role: 'definition' });
    const targets = definitions.map((target) => withSource(target, chart.metadata));
    const work = await Work.plan(run, { mode: 'forward', discovery, targets, previous: [], events: [] });
    await work.apply('definition');
    return run.changes;
  };
  const objects = await operate(kube, flags, invocation, (session, options) =>
    Run.perform(session, release, options, install),
  );
  const text = objects.map(({ ref, change }) => `${ref.name} ${change}\n`).join('') || 'The CRDs are unchanged.\n';
  print(flags, { objects }, () => text);
}

async function installController(kube: Kube, { release, chart, flags, invocation }: Bootstrap): Promise<void> {
  const values = { ...(await readValueFlags(flags, invocation)), image: flags.image as string };
  const desired = { ...release, chart, values, createNamespace: true };
  // An upgrade that forgot a limit such as allowedSources would silently lift it.
  const reuse = { resetValues: flags.resetValues, resetThenReuseValues: true };
  const result = await operate(kube, flags, invocation, (session, options) =>
    deployRelease(session, desired, {
      ...options,
      wait: true,
      rollbackOnFailure: true,
      inherit: (previous) => inheritValues(desired, previous, reuse),
    }),
  );
  const table = formatOutcomes({ resources: [], releases: [{ ...release, status: 'succeeded', result }] });
  print(flags, result, () => table);
}

async function bootstrap(flags: Flags, invocation: Invocation): Promise<void> {
  if (!flags.image && !flags.crdsOnly) {
    throw new DavitError('usage', 'bootstrap needs --image, or --crds-only', {
      hint: "Build an image from Davit's Dockerfile, push it where the cluster can pull it, and give its name.",
    });
  }
  // The command is dist/davit.cjs, in a clone and in the package alike.
  const chart = await loadLocalChart(resolve(realpathSync(process.argv[1] as string), '../../deploy'));
  const release = { name: 'davit', namespace: flags.namespace ?? homeNamespace };
  const install = flags.crdsOnly ? installDefinitions : installController;
  await withCluster(flags, invocation.env, (kube) => install(kube, { release, chart, flags, invocation }));
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description('Install or upgrade the controller and its CRDs, and wait until it is ready.')
    .option('--image <name>', "the image built from Davit's Dockerfile, with its tag or digest")
    .option('--crds-only', 'install the CRDs alone, for a controller that runs outside the cluster')
    .option('--reset-values', 'forget the values that earlier runs gave');
  addClusterFlags(addValueFlags(addTimeoutFlag(addFormatFlag(command))));
  describeNamespaceFlag(command, `the controller's namespace (default: ${homeNamespace})`);
  addExamples(command, 'bootstrap --image example.com/davit:0.1.0 --set replicas=2', 'bootstrap --crds-only');
  command.action((flags: Flags) => bootstrap(flags, invocation));
}

import { parseDuration } from '../../base/duration.ts';
import type { Chart } from '../../chart/types.ts';
import type { ReleaseNode } from '../../graph/converge.ts';
import { imageOf } from '../../graph/runners/job/manifest.ts';
import type { DeployOptions } from '../../release/deploy.ts';
import { type DesiredRelease, type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { ReleaseFields } from '../../spec/release.ts';
import type { References } from '../references.ts';
import { fetchChart } from './chart.ts';
import { runnerOf } from './runner.ts';
import { combineValues, readSource } from './values.ts';

function optionsOf(fields: ReleaseFields, manager: Manager): DeployOptions {
  const { wait, readiness, skipHooks, deleteData, takeOwnership, recreate, historyLimit, rollbackOnFailure } = fields;
  const copied = { wait, readiness, skipHooks, deleteData, takeOwnership, recreate, historyLimit, rollbackOnFailure };
  const renamed = { waitForJobs: wait, runTests: fields.runTests, exemptFields: fields.drift.exempt };
  return { ...copied, ...renamed, timeoutMs: parseDuration(fields.timeout), manager };
}

/** What differs when a controller runs the release. */
function supervisedOptions(
  { drift }: ReleaseFields,
  release: ReleaseRef,
  { via, kind }: Manager,
  { lostRecords, willInspect, isNamespaceTerminating, namespace }: References,
): DeployOptions {
  if (via !== 'controller') return {};
  // Waiting for a release that stands is of use only to others in the same graph.
  const leaves = drift.mode === 'report' || (willInspect && (kind === 'Release' || kind === 'Addon'));
  return {
    whenCurrent: leaves ? 'leave' : 'repair',
    ...(lostRecords?.has(releaseKey(release)) && { rebuildsRecord: true, skipHooks: true }),
    ...(isNamespaceTerminating && release.namespace === namespace && { skipHooks: true }),
  };
}

/** One release of a graph, from the fields that every kind describes its releases with. */
export function releaseNode(
  fields: ReleaseFields & Pick<ReleaseRef, 'storageNamespace'>,
  place: { id: string; dependsOn: string[]; name: string; manager: Manager },
  references: References,
): ReleaseNode {
  const release: ReleaseRef = { name: place.name, namespace: fields.targetNamespace ?? references.namespace };
  if (fields.storageNamespace) release.storageNamespace = fields.storageNamespace;
  let fetched: Promise<Chart> | undefined;
  const chart = (): Promise<Chart> =>
    (fetched ??= fetchChart(fields.chart, references, parseDuration(fields.interval)));
  const readAll = async (sources: ReleaseFields['valuesFrom']): Promise<ReturnType<typeof combineValues>> => {
    const contents = await Promise.all(sources.map((source) => readSource(source, references)));
    return combineValues({ valuesFrom: sources, values: fields.values }, contents, references.namespace);
  };
  const resolve = async (): Promise<DesiredRelease> => {
    const [loaded, values] = await Promise.all([chart(), readAll(fields.valuesFrom)]);
    const { postRender, skipCrds, skipSchemaValidation } = fields;
    const { downloadSchema } = references;
    return {
      ...release,
      ...values,
      chart: loaded,
      postRender,
      skipCrds,
      skipSchemaValidation,
      downloadSchema,
      createNamespace: true,
    };
  };
  const needsSecret = fields.chart.secretRef !== undefined || fields.chart.verify?.secretRef !== undefined;
  const runner = runnerOf(fields, place.manager, references);
  return {
    id: place.id,
    dependsOn: place.dependsOn,
    release,
    options: {
      ...optionsOf(fields, place.manager),
      ...supervisedOptions(fields, release, place.manager, references),
      runner,
    },
    isSuspended: fields.suspend,
    prefetch: async () => {
      if (runner?.kind === 'job') imageOf(runner);
      await Promise.all([
        needsSecret && (place.dependsOn.length > 0 || fields.dependsOn.length > 0) ? undefined : chart(),
        readAll(fields.valuesFrom.filter(({ file }) => file !== undefined)),
      ]);
    },
    resolve,
  };
}

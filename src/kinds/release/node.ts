import { parseDuration } from '../../base/duration.ts';
import type { Chart } from '../../chart/types.ts';
import type { ReleaseNode } from '../../graph/converge.ts';
import type { DeployOptions } from '../../release/deploy.ts';
import type { DesiredRelease, Manager, ReleaseRef } from '../../release/types.ts';
import type { ReleaseFields } from '../../spec/release.ts';
import type { References } from '../references.ts';
import { fetchChart } from './chart.ts';
import { combineValues, readSource } from './values.ts';

function optionsOf(fields: ReleaseFields, manager: Manager): DeployOptions {
  const { wait, readiness, skipHooks, deleteData, takeOwnership, recreate, historyLimit, rollbackOnFailure } = fields;
  const copied = { wait, readiness, skipHooks, deleteData, takeOwnership, recreate, historyLimit, rollbackOnFailure };
  return { ...copied, waitForJobs: wait, timeoutMs: parseDuration(fields.timeout), manager };
}

/** One release of a graph, from the fields that every kind describes its releases with. */
export function releaseNode(
  fields: ReleaseFields,
  place: { id: string; dependsOn: string[]; name: string; manager: Manager },
  references: References,
): ReleaseNode {
  const release: ReleaseRef = { name: place.name, namespace: fields.targetNamespace ?? references.namespace };
  let fetched: Promise<Chart> | undefined;
  const chart = (): Promise<Chart> => (fetched ??= fetchChart(fields.chart, references));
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
  return {
    id: place.id,
    dependsOn: place.dependsOn,
    release,
    options: optionsOf(fields, place.manager),
    isSuspended: fields.suspend,
    prefetch: () =>
      Promise.all([
        needsSecret && (place.dependsOn.length > 0 || fields.dependsOn.length > 0) ? undefined : chart(),
        readAll(fields.valuesFrom.filter(({ file }) => file !== undefined)),
      ]),
    resolve,
  };
}

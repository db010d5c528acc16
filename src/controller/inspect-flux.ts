import { deployedBy, verdictOf } from '../graph/runners/flux/conditions.ts';
import { managerOf, partOfLabel, partsNamedBy, readWritten, specAnnotation } from '../graph/runners/flux/observe.ts';
import { fingerprint } from '../graph/runners/placement.ts';
import type { FluxRunner } from '../graph/runners/types.ts';
import { describeRef, objectKey, refOf } from '../kube/refs.ts';
import type { Run } from '../release/run.ts';
import type { Inspection } from './inspect.ts';

/** Flux looks after the release's objects, so only what it was given is looked at. Undefined if that needs writing. */
export async function inspectHandover(run: Run, runner: FluxRunner): Promise<Inspection | undefined> {
  const { helmRelease, parts = [] } = (await readWritten(run, runner)) ?? {};
  const [ours, theirs] = [run.options.manager, helmRelease && managerOf(helmRelease)];
  if (!helmRelease || !ours || !theirs || objectKey(ours) !== objectKey(theirs)) return undefined;
  const { deletionTimestamp, labels, annotations } = helmRelease.metadata;
  const present = parts.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  const isIntact =
    !deletionTimestamp &&
    labels?.[partOfLabel] !== undefined &&
    annotations?.[specAnnotation] === fingerprint(helmRelease.spec) &&
    partsNamedBy(helmRelease).every((part) => present.includes(part));
  if (!isIntact) return undefined;
  const { revision, chart } = deployedBy(helmRelease);
  // Flux's message is left out: without the values at hand, it could not be masked.
  const { state, reason } = verdictOf(helmRelease);
  return {
    status: {
      ...run.release,
      revision,
      chart: chart?.name ?? '',
      version: chart?.version ?? '',
      runner: 'flux',
      objects: [],
    },
    sightings: [helmRelease, ...parts].map((object) => ({
      ref: refOf(object),
      metadata: object.metadata,
      label: partOfLabel,
    })),
    ailments: state === 'ready' ? [] : [`${describeRef(refOf(helmRelease))}: ${reason}`],
    repaired: [],
  };
}

import { mapLimited } from '../base/limit.ts';
import { type Failure, failureOf, type RemovalNode, removeGraph } from '../graph/converge.ts';
import { failureIn, type Operation } from '../kinds/expansion.ts';
import { hasStatus } from '../kube/errors.ts';
import { describeRef } from '../kube/refs.ts';
import type { KubeObject } from '../kube/types.ts';
import { type ReleaseRef, type ReleaseResult, releaseKey } from '../release/types.ts';
import { findHolders } from './dependencies.ts';
import { isManagedBy, listSome } from './inspect.ts';
import { sweep } from './inventory.ts';
import type { Declaration } from './kinds.ts';
import { fail, operate, type Pass, referencesOf } from './pass.ts';
import type { Problem, ReleaseStatus } from './status.ts';

/** The resource's namespace, if it is being deleted. */
async function terminatingNamespace({ context, subject }: Pass): Promise<KubeObject | undefined> {
  const { namespace: name } = subject.ref;
  if (!name) return undefined;
  try {
    const namespace = await context.kube.get({ apiVersion: 'v1', kind: 'Namespace', name }, { metadataOnly: true });
    return namespace?.metadata.deletionTimestamp ? namespace : undefined;
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return undefined;
  }
}

/** `other` is a release that the resource names but never managed, which is not its to uninstall. */
async function ownershipOf(
  { session, subject }: Pass,
  release: ReleaseRef,
  wasDeployed: boolean,
): Promise<'ours' | 'other' | 'none' | 'unseen'> {
  try {
    const head = (await session.records.history(release)).revisions.at(-1);
    if (!head) return 'none';
    // An operator that came before recorded no manager, but its finalizer vouches for the release.
    const isInherited = subject.kind.finalizers
      .slice(1)
      .some((name) => subject.object.metadata.finalizers?.includes(name));
    return isManagedBy(head, subject.ref) || (!head.state.manager && (wasDeployed || isInherited)) ? 'ours' : 'other';
  } catch (error) {
    // An account that never had rights cannot have deployed anything.
    if (hasStatus(error, 403) && !wasDeployed) return 'unseen';
    throw error;
  }
}

/** A release that the spec no longer describes, so that it can only be removed. */
function strayNode(pass: Pass, known: ReleaseStatus): RemovalNode {
  const { subject, object } = pass;
  const { revision: _revision, chart: _chart, version: _version, objects: _objects, runner, ...release } = known;
  const id = releaseKey(release);
  const manager = { ...subject.ref, namespace: subject.ref.namespace ?? '', via: 'controller' as const };
  // Flux would install it again, unless its HelmRelease is what is deleted.
  const remains = runner === 'flux' ? subject.kind.declareRemains?.(object, known) : undefined;
  const options = remains?.expand(referencesOf(pass)).nodes[0]?.options ?? { manager, wait: true };
  return { id, dependsOn: [], release, options, isSuspended: false };
}

/** For a resource whose spec lacks releases that it has, or names some that are not its own. */
function removeOnly(nodes: readonly RemovalNode[]): Operation<ReleaseResult> {
  const ids = new Set(nodes.map(({ id }) => id));
  const chosen = nodes.map((node) => ({ ...node, dependsOn: node.dependsOn.filter((id) => ids.has(id)) }));
  return async (session, options) => ({ releases: await removeGraph(session, chosen, options) });
}

/** Gives the failure, if there is one, and the keys of the releases that had a record. */
async function uninstall(
  pass: Pass,
  declaration: Declaration | undefined,
  isTerminating: boolean,
): Promise<{ failure?: Failure; recorded: Set<string> }> {
  const { subject, session, signal } = pass;
  const recorded = new Set<string>();
  const deployed = new Set(subject.status.releases.map(releaseKey));
  const judge = (release: ReleaseRef) => ownershipOf(pass, release, deployed.has(releaseKey(release)));
  try {
    const expansion = declaration?.expand({ ...referencesOf(pass), isNamespaceTerminating: isTerminating });
    const declared = expansion?.nodes ?? [];
    const keys = new Set(declared.map(({ release }) => releaseKey(release)));
    const strays = subject.status.releases.filter((release) => !keys.has(releaseKey(release)));
    const nodes = [...declared, ...strays.map((release) => strayNode(pass, release))];
    const ownerships = await mapLimited(nodes, 16, async ({ release, options }) => {
      const ownership = await judge(release);
      // Flux's records name no manager. Its runner goes by the HelmRelease instead.
      return ownership === 'other' && options.runner?.kind === 'flux' ? 'ours' : ownership;
    });
    for (const [index, { release }] of nodes.entries())
      if (ownerships[index] !== 'none') recorded.add(releaseKey(release));
    // A kind that keeps a record of its releases tells its own from others, unless it cannot even read that record.
    const isLeftToKind = expansion?.recordedNodes
      ? ownerships.length === 0 || ownerships.some((ownership) => ownership !== 'unseen')
      : strays.length === 0 && ownerships.every((ownership) => ownership === 'ours' || ownership === 'none');
    // With neither a spec nor that record to go by, only the status still knows them.
    const isForgotten =
      declared.length === 0 &&
      !declaration?.isSuspended &&
      ownerships.includes('ours') &&
      (await expansion?.recordedNodes?.(session, signal))?.length === 0;
    const own = nodes.filter((_, index) => ownerships[index] === 'ours');
    const operation = expansion && isLeftToKind && !isForgotten ? expansion.remove : removeOnly(own);
    const report = await operate(pass, operation, 'Deleting');
    const uninstalled = new Set(
      report.releases
        .filter((outcome) => outcome.status === 'succeeded' && outcome.result.action === 'uninstall')
        .map(releaseKey),
    );
    // A namespace that is being deleted may take a record between the first look and the uninstall.
    for (const { release } of own.filter(({ release }) => !uninstalled.has(releaseKey(release))))
      if ((await judge(release)) === 'none') recorded.delete(releaseKey(release));
    return { failure: failureIn(report), recorded };
  } catch (error) {
    return { failure: failureOf(error), recorded };
  }
}

/** Uninstalls the releases of a resource that is being deleted, and then lets it go. */
export async function finalize(pass: Pass, declaration: Declaration | undefined): Promise<void> {
  const { context, registry, subject, object, session, signal } = pass;
  subject.rest();
  if (!subject.kind.finalizers.some((name) => object.metadata.finalizers?.includes(name))) return;
  if (subject.deployAt > performance.now()) return;
  const terminating = await terminatingNamespace(pass);
  const hold = (problem: Problem): Promise<void> => {
    context.queue.addAfter(subject.key, context.settings.longestRetryMs);
    return subject.report(object, problem);
  };
  if (declaration?.isSuspended && !terminating) {
    const message =
      'it is suspended. Resume it to uninstall its releases, or remove its finalizer to leave them running.';
    return hold({ reason: 'DeletionSuspended', message, outlook: 'stalled' });
  }
  // A namespace's deletion takes the release with it, whoever outside still needs it.
  const holders = (await findHolders(context, registry, subject)).filter(
    ({ namespace }) => !terminating || namespace === subject.ref.namespace,
  );
  if (holders.length > 0) {
    const message = `it is uninstalled once nothing depends on it: ${listSome(holders.map(describeRef))}`;
    return hold({ reason: 'InUse', message, outlook: 'working' });
  }
  const { failure, recorded } = await uninstall(pass, declaration, terminating !== undefined);
  signal.throwIfAborted();
  if (failure && !terminating) {
    fail(pass, failure);
    return subject.report(object, subject.problem);
  }
  const left: string[] = [];
  for (const release of subject.status.releases) {
    if (failure || !recorded.has(releaseKey(release)))
      left.push(...(await sweep(session, release, terminating?.metadata.name)));
  }
  if (left.length > 0) {
    const message = `${describeRef(subject.ref)} had no right to delete ${left.join('; ')}`;
    // A namespace that is being deleted takes no new Events.
    context.events.record(terminating ?? object, { type: 'Warning', reason: 'ObjectsLeft', message });
  }
  if (!failure && object.metadata.finalizers?.some((name) => !subject.kind.finalizers.includes(name))) {
    const message = 'its releases are uninstalled, and another finalizer still holds it';
    await subject.report(object, { reason: 'Uninstalled', message, outlook: 'idle' });
  }
  await subject.setFinalizer(false);
}

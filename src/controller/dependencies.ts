import { failureOf } from '../graph/converge.ts';
import { type GraphNode, sortGraph } from '../graph/order.ts';
import { hasStatus } from '../kube/errors.ts';
import { describeRef, refOf } from '../kube/refs.ts';
import type { Kube, ObjectRef } from '../kube/types.ts';
import type { ControllerContext } from './context.ts';
import { isSettled, type Known, type Registry } from './registry.ts';
import { type Problem, problemOf } from './status.ts';
import { nameOf, type Subject } from './subject.ts';

/** A name stands for every kind that has it, other than the one that names it. */
function resolve(registry: Registry, name: string, from: Known): Known[] {
  const all = registry.named(name);
  return all.length > 1 ? all.filter((known) => known !== from) : all;
}

/** Everything that these resources depend on, however indirectly, with themselves. */
function closureOf(registry: Registry, roots: readonly Known[]): Set<Known> {
  const reached = new Set(roots);
  for (const known of reached)
    for (const name of known.dependsOn) for (const other of resolve(registry, name, known)) reached.add(other);
  return reached;
}

function findCycle(registry: Registry, reached: ReadonlySet<Known>): Problem | undefined {
  const idOf = ({ object }: Known): string => describeRef(refOf(object));
  const nodeOf = (known: Known): GraphNode => ({
    id: idOf(known),
    dependsOn: known.dependsOn.flatMap((name) => resolve(registry, name, known).map(idOf)),
  });
  try {
    sortGraph([...reached].map(nodeOf));
    return undefined;
  } catch (error) {
    return problemOf(failureOf(error));
  }
}

/** Another namespace's resource can be depended on only by an account that may read it. */
async function checkVisible(kube: Kube, from: ObjectRef, dependency: ObjectRef): Promise<void> {
  if (dependency.namespace !== from.namespace) await kube.get(dependency, { metadataOnly: true });
}

/** Why a resource cannot be deployed yet. It is queued again when that may have changed. */
export async function findBlocker(
  { settings }: ControllerContext,
  registry: Registry,
  subject: Subject,
  tenant: Kube,
): Promise<Problem | undefined> {
  const self = registry.get(subject.key) as Known;
  const waitFor = (message: string): Problem => ({ reason: 'DependencyNotReady', message, outlook: 'working' });
  for (const id of self.dependsOn) {
    const [namespace, name = ''] = id.split('/');
    if (settings.namespace && namespace !== settings.namespace) {
      const message = `it depends on ${id}, but this controller sees only the namespace ${settings.namespace}`;
      return { ...waitFor(message), outlook: 'stalled' };
    }
    const [first] = registry.named(id);
    await checkVisible(tenant, subject.ref, first ? refOf(first.object) : { ...subject.ref, namespace, name });
  }
  const reached = closureOf(registry, [self]);
  const cycle = findCycle(registry, reached);
  const findUnready = (): Problem | undefined => {
    const id = self.dependsOn.find((name) => {
      const direct = resolve(registry, name, self);
      return direct.length === 0 || ![...closureOf(registry, direct)].every(isSettled);
    });
    if (id === undefined) return undefined;
    return waitFor(`waiting for ${id}, which ${registry.named(id).length > 0 ? 'is not ready' : 'does not exist'}`);
  };
  // A dependency that shares a ConfigMap or a branch with this resource may not have noticed the change yet.
  if (!cycle && !findUnready())
    await Promise.all([...reached].flatMap((known) => (known !== self && known.subject?.inputs.check()) || []));
  const blocker = cycle ?? findUnready();
  if (blocker)
    for (const { dependsOn } of closureOf(registry, [self]))
      for (const name of dependsOn) registry.notify(subject, name);
  return blocker;
}

/** The resources that still have releases that need this one. It is queued again when one of them changes. */
export async function findHolders(
  { tenants }: ControllerContext,
  registry: Registry,
  subject: Subject,
): Promise<ObjectRef[]> {
  const self = registry.get(subject.key) as Known;
  const name = nameOf(subject.object);
  // Members of a cycle would wait for each other.
  const needed = closureOf(registry, [self]);
  const dependants = registry
    .all()
    .filter((known) => subject.kind.isDependency && known.dependsOn.includes(name) && !needed.has(known))
    .filter(({ object, kind }) => object.metadata.finalizers?.includes(kind.finalizers[0]));
  const holders: ObjectRef[] = [];
  for (const { object } of dependants) registry.notify(subject, nameOf(object));
  for (const { object, kind } of dependants) {
    try {
      await tenants.as(kind.userOf(object), ({ kube }) => checkVisible(kube, refOf(object), subject.ref));
      holders.push(refOf(object));
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
    }
  }
  return holders;
}

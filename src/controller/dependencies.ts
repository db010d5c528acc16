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

const notReady = (message: string): Problem => ({ reason: 'DependencyNotReady', message, outlook: 'working' });

/** One unready resource is enough to wait for. Waiting for them all would wake a whole chain at each of its steps. */
function awaitUnready(registry: Registry, self: Known): Problem | undefined {
  for (const id of self.dependsOn) {
    const direct = resolve(registry, id, self);
    const unready = [...closureOf(registry, direct)].find((known) => !isSettled(known));
    if (direct.length > 0 && !unready) continue;
    registry.waitFor(self, [unready ? nameOf(unready.object) : id]);
    return notReady(`waiting for ${id}, which ${direct.length > 0 ? 'is not ready' : 'does not exist'}`);
  }
  return undefined;
}

/** Why a resource cannot be deployed yet. It is queued again when that may have changed. */
export async function findBlocker(
  { settings }: ControllerContext,
  registry: Registry,
  subject: Subject,
  tenant: Kube,
): Promise<Problem | undefined> {
  const self = registry.get(subject.key) as Known;
  for (const id of self.dependsOn) {
    const [namespace, name = ''] = id.split('/');
    if (settings.namespace && namespace !== settings.namespace) {
      const message = `it depends on ${id}, but this controller sees only the namespace ${settings.namespace}`;
      return { ...notReady(message), outlook: 'stalled' };
    }
    if (namespace === subject.ref.namespace) continue;
    // Another namespace's resource can be depended on only by an account that may read it.
    const [first] = registry.named(id);
    await tenant.get(first ? refOf(first.object) : { ...subject.ref, namespace, name }, { metadataOnly: true });
  }
  const reached = closureOf(registry, [self]);
  const cycle = findCycle(registry, reached);
  if (cycle) {
    registry.waitFor(self, self.dependsOn);
    return cycle;
  }
  const unready = awaitUnready(registry, self);
  if (unready) return unready;
  // A dependency that shares a ConfigMap or a branch with this resource may not have noticed the change yet.
  reached.delete(self);
  await Promise.all([...reached].flatMap((known) => known.subject?.inputs.check(subject.changedAt) ?? []));
  return awaitUnready(registry, self);
}

/** The resources that still have releases that need this one. It is queued again when one of them changes. */
export async function findHolders(
  { tenants }: ControllerContext,
  registry: Registry,
  subject: Subject,
): Promise<ObjectRef[]> {
  const self = registry.get(subject.key);
  if (!self || !subject.kind.isDependency) return [];
  // Members of a cycle would wait for each other.
  const needed = closureOf(registry, [self]);
  const dependants = registry
    .dependantsOf(nameOf(subject.object))
    .filter((known) => !needed.has(known) && known.object.metadata.finalizers?.includes(known.kind.finalizers[0]));
  registry.waitFor(
    self,
    dependants.map(({ object }) => nameOf(object)),
  );
  // As in `findBlocker`, a resource of another namespace counts only if its account may read this one.
  const maySee = new Map<string | undefined, boolean>();
  const ask = async (user: string | undefined): Promise<boolean> => {
    try {
      await tenants.as(user, ({ kube }) => kube.get(subject.ref, { metadataOnly: true }));
      return true;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      return false;
    }
  };
  const holders: ObjectRef[] = [];
  for (const { object, kind } of dependants) {
    const [user, isNeighbour] = [kind.userOf(object), object.metadata.namespace === subject.ref.namespace];
    if (!isNeighbour && !maySee.has(user)) maySee.set(user, await ask(user));
    if (isNeighbour || maySee.get(user)) holders.push(refOf(object));
  }
  return holders;
}

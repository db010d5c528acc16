import { mapsAt } from '../../base/json.ts';
import { ApiError, isKindNotServed } from '../../kube/errors.ts';
import { describeRef, isBuiltIn, kindOf } from '../../kube/refs.ts';
import { awaitsWebhook } from './patience.ts';
import { definedKind, definitionKind, type Target } from './targets.ts';

/** Stands for the hooks that run before the objects are applied. A Job can do anything. */
export const earlyHooks = 'hooks';
/** Stands for the releases that this one depends on, in a plan that has not applied them. */
export const dependencies = 'dependencies';

/** Stands for everything that comes before an object's own write, so it never lands. */
export const ownTurn = 'turn';

export interface Pending {
  /** The objects that this run has yet to create or change. */
  targets: readonly Target[];
  /** Those, and the ones that it leaves as they are. */
  all: readonly Target[];
  /** `earlyHooks` and `dependencies`, while they are to come. */
  events: readonly string[];
  /** Whether this run has written something, such as a webhook whose pod is still starting. */
  hasBegun: boolean;
}

const mentions = (message: string, name: string): boolean => message.split(/[^\w.:-]+|[.:]\s|[.:]$/).includes(name);

/** The pending objects that may mend a refusal: none if only a hook or another release can, undefined if nothing can. */
function providersOf(error: unknown, target: Target, pending: Pending): Target[] | undefined {
  const others = pending.targets.filter(({ key }) => key !== target.key);
  const definitions = others.filter(
    ({ object }) => kindOf(object) === definitionKind && definedKind(object) === kindOf(target.ref),
  );
  if (isKindNotServed(error)) return definitions;
  if (!(error instanceof ApiError)) return undefined;
  if (definitions.length > 0) return definitions;
  const message = error.serverMessage;
  const ofKind = (...kinds: string[]): Target[] => others.filter(({ ref }) => kinds.includes(ref.kind));
  const webhook = /webhook "([^"]+)"/.exec(message)?.[1];
  const configurations = others.filter(({ object }) => mapsAt(object, 'webhooks').some(({ name }) => name === webhook));
  if (webhook && configurations.length > 0) return configurations;
  // The webhook that does not answer may be the very workload that this run mends.
  if (awaitsWebhook(error)) {
    const isOwn = pending.all.some(
      ({ ref }) => ref.kind === 'Service' && message.includes(`//${ref.name}.${ref.namespace}.svc`),
    );
    return isOwn ? ofKind('Service', 'Secret', 'ConfigMap', 'Deployment', 'StatefulSet', 'DaemonSet') : [];
  }
  if (/(exceeded|failed) quota|usage per \w+ is|limit to request ratio/.test(message))
    return ofKind('ResourceQuota', 'LimitRange');
  if (message.includes('violates PodSecurity')) return ofKind('Namespace');
  if (message.includes('already allocated')) return ofKind('Service');
  if (error.status !== 422 && /not found|does(n't| not) exist|\bno \w+ with name|attempting to grant/i.test(message)) {
    const named = others.filter(({ ref }) => mentions(message, ref.name));
    const exact = named.filter(({ ref }) =>
      new RegExp(`\\b${ref.kind.replace(/\W/g, '')}(e?s)?\\b`, 'i').test(message),
    );
    // The message also names the refused object, and a chart gives many objects that one name.
    return exact.length > 0 ? exact : named.filter(({ ref }) => ref.name !== target.ref.name);
  }
  const mayAwaitNewSchema = error.status === 422 && !isBuiltIn(target.ref.apiVersion);
  return mayAwaitNewSchema ? [] : undefined;
}

/**
 * A dry run sees the cluster as it is, so it refuses valid objects that need something of the same run. Gives what
 * such an object waits for, or undefined if the refusal stands.
 */
export function prerequisitesOf(
  error: unknown,
  target: Target,
  pending: Pending,
): { needs: string[]; reason: string } | undefined {
  const providers = providersOf(error, target, pending);
  if (!providers) return undefined;
  const [first] = providers;
  if (first) return { needs: providers.map(({ key }) => key), reason: `it needs ${describeRef(first.ref)}` };
  // A hook may use what an operator or an earlier hook has yet to make, even a kind, which no other object may.
  const mayBeMade = target.role === 'hook' && !(isKindNotServed(error) && isBuiltIn(target.ref.apiVersion));
  if (mayBeMade || (pending.hasBegun && awaitsWebhook(error)))
    return { needs: [ownTurn], reason: 'it may need what comes before it' };
  // Helm looks every kind up before it runs a hook, so no chart counts on a hook to define one.
  const events = pending.events.filter((event) => event !== earlyHooks || !isKindNotServed(error));
  return events.length > 0 ? { needs: events, reason: `it may need the ${events.join(' and ')}` } : undefined;
}

import { failureOf } from '../graph/converge.ts';
import type { Kube } from '../kube/types.ts';
import type { ChartStore } from '../source/types.ts';
import type { ControllerContext, ReconcileSettings } from './context.ts';
import { converge } from './converge.ts';
import { Events } from './events.ts';
import { finalize } from './finalize.ts';
import type { ManagedKind } from './kinds.ts';
import type { Log } from './log.ts';
import type { Metrics, Reading } from './metrics.ts';
import { fail, type Pass } from './pass.ts';
import { KeyQueue, type Turn } from './queue.ts';
import { Registry } from './registry.ts';
import { RenderPool } from './render/pool.ts';
import type { Problem } from './status.ts';
import { declarationOf, nameOf, type Subject } from './subject.ts';
import { Tenants } from './tenants.ts';
import { Triggers } from './triggers.ts';

export interface ReconcilerOptions extends ReconcileSettings {
  /** Those that the cluster does not serve are left out. */
  kinds: readonly ManagedKind[];
  charts: ChartStore;
  /** The bundle of `render/worker.ts`. */
  workerFile: string;
  log: Log;
}

/** Each release that waits holds its manifest and renews a lock, so there is a bound on those too. */
const asidePerWorker = 8;
/** A pass that takes this long is waiting for something, such as a slow source, whatever it reports. */
const slowPassMs = 10_000;
const discoveryFreshMs = 10_000;

const suspended: Problem = {
  reason: 'Suspended',
  message: 'nothing is deployed, repaired or checked until it is resumed',
  outlook: 'idle',
};

async function reconcile(pass: Pass): Promise<void> {
  const { subject, object } = pass;
  const declared = declarationOf(subject.kind, object);
  const declaration = 'expand' in declared ? declared : undefined;
  if (object.metadata.deletionTimestamp)
    return finalize(pass, declaration ?? subject.kind.declareRemains?.(object, subject.status.releases.at(-1)));
  if (declaration && !declaration.isSuspended) return converge(pass, declaration);
  subject.rest();
  subject.status.lastHandledReconcileAt = subject.request;
  if ('outlook' in declared && subject.status.observedGeneration !== object.metadata.generation)
    subject.record({ type: 'Warning', ...declared });
  await subject.report(object, 'outlook' in declared ? declared : suspended);
}

/** Keeps the resources of some kinds converged, from `run` until `close`. */
export class Reconciler {
  /** Whether the resources of every kind have been listed. */
  isSynced = false;
  readonly #context: ControllerContext;
  readonly #registry: Registry;
  readonly #pool: RenderPool;
  readonly #synced: Promise<void>;
  #onSynced = (): void => {};

  constructor(kube: Kube, metrics: Metrics, options: ReconcilerOptions) {
    const { charts, log, concurrency, workerFile } = options;
    this.#pool = new RenderPool({ workerFile, mostWorkers: 4, heapMb: 512, timeoutMs: 30_000 });
    const isPerNamespace = options.kinds.every(({ selection }) => selection.namespace ?? options.namespace);
    let discoveredAt = performance.now();
    this.#context = {
      kube,
      charts,
      log,
      metrics,
      settings: options,
      tenants: new Tenants(kube, this.#pool),
      queue: new KeyQueue({
        concurrency,
        mostAside: concurrency * asidePerWorker,
        work: (key, turn) => this.#work(key, turn),
      }),
      triggers: new Triggers(kube, log, { isPerNamespace }),
      events: new Events(kube, log),
      freshenDiscovery: async (isRetry) => {
        if (performance.now() - discoveredAt < (isRetry ? 500 : discoveryFreshMs)) return;
        discoveredAt = performance.now();
        await kube.discover({ refresh: true });
      },
    };
    this.#registry = new Registry(this.#context);
    this.#synced = new Promise((resolve) => {
      this.#onSynced = resolve;
    });
  }

  /** Resolves when the signal aborts. Rejects if a kind can no longer be watched. */
  async run(kinds: readonly ManagedKind[], signal: AbortSignal): Promise<void> {
    const unlisted = new Set(kinds);
    const onListed = (kind: ManagedKind): void => {
      if (!unlisted.delete(kind) || unlisted.size > 0) return;
      this.isSynced = true;
      this.#onSynced();
      this.#context.log('info', 'reconciling', { resources: this.#subjects().length });
    };
    await Promise.all(kinds.map((kind) => this.#registry.watch(kind, signal, () => onListed(kind))));
  }

  /** Starts nothing new, and resolves once the running passes have ended and their Events are sent. */
  async drain(): Promise<void> {
    this.#onSynced();
    await this.#context.queue.close();
    await this.#context.events.flush();
  }

  close(): void {
    for (const subject of this.#subjects()) {
      subject.pass?.abort();
      subject.inputs.reset();
    }
    this.#context.triggers.close();
    this.#pool.close();
  }

  readings(): Reading[] {
    const ofSubject = ({ ref, status }: Subject): Reading => {
      const ready = status.conditions.find(({ type }) => type === 'Ready')?.status ?? 'Unknown';
      return ['davit_resources', { kind: ref.kind, ready }, 1];
    };
    const counts = Object.entries(this.#context.queue.counts);
    return [
      ...this.#subjects().map(ofSubject),
      ...counts.map(([state, count]): Reading => ['davit_queue', { state }, count]),
    ];
  }

  #subjects(): Subject[] {
    return this.#registry.all().flatMap(({ subject }) => subject ?? []);
  }

  async #work(key: string, turn: Turn): Promise<void> {
    // A dependant of another kind must be known before anything is deleted.
    await this.#synced;
    const [context, registry] = [this.#context, this.#registry];
    const subject = registry.get(key)?.subject;
    if (!subject || !this.isSynced) return;
    const { object, user } = subject;
    const startedAt = performance.now();
    const slow = setTimeout(() => turn.stepAside(), slowPassMs);
    subject.pass = new AbortController();
    const { signal } = subject.pass;
    const basis = { context, registry, subject, object, signal, turn, hasWritten: false, landings: new Map() };
    try {
      await context.tenants.as(user, (session) => reconcile({ ...basis, session }));
    } catch (error) {
      if (!signal.aborted) {
        fail(basis, failureOf(error));
        // If this fails too, the Event and the log have told it, and the retry writes it.
        await subject.report(object, subject.problem).catch(() => {});
      }
    }
    clearTimeout(slow);
    subject.pass = undefined;
    const now = performance.now();
    context.metrics.observe('davit_reconcile_seconds', { kind: subject.ref.kind }, (now - startedAt) / 1000);
    if (signal.aborted) return;
    if (subject.isSettled) registry.announce(nameOf(object));
    // A deploy that was due before this pass and still is waits for a dependency, which will say when.
    if (subject.deployAt > startedAt && Number.isFinite(subject.deployAt))
      context.queue.addAfter(key, Math.max(0, subject.deployAt - now));
  }
}

import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError } from '../base/error.ts';
import type { Kube } from '../kube/types.ts';
import { type Address, type Probes, serveEndpoints } from './endpoints.ts';
import type { ManagedKind } from './kinds.ts';
import { fenced, Lease, type LeaseSettings } from './lease.ts';
import { Metrics } from './metrics.ts';
import { Reconciler, type ReconcilerOptions } from './reconciler.ts';

interface ControllerOptions extends ReconcilerOptions {
  /** Without it there is no leader election. */
  lease?: LeaseSettings;
  /** Where to serve health and metrics. */
  listen?: Address;
  /** Where to serve health alone. */
  listenForProbes?: Address;
  /** How long running passes get to finish once the signal has aborted. */
  shutdownGraceMs: number;
  signal: AbortSignal;
}

async function servedKinds(kube: Kube, { kinds, log, signal }: ControllerOptions): Promise<ManagedKind[]> {
  const discovery = await kube.discover({ signal, refresh: true });
  const served = kinds.filter(({ selection }) => discovery.find(selection.apiVersion, selection.kind));
  const missing = kinds
    .filter((kind) => !served.includes(kind))
    .map(({ selection }) => `${selection.kind} of ${selection.apiVersion}`);
  if (served.length === 0) {
    throw new DavitError('kind-not-served', `the cluster does not serve ${missing.join(', or ')}`, {
      hint: "Install the CustomResourceDefinitions. `davit bootstrap --crds-only` installs Davit's own.",
    });
  }
  for (const kind of missing) log('warn', `the cluster does not serve ${kind}; restart the controller once it does`);
  return served;
}

/** Runs until the signal aborts. Rejects, having stopped writing, if it loses its Lease. The client stays open. */
export async function runController(kube: Kube, options: ControllerOptions): Promise<void> {
  const { log, signal } = options;
  const lease = options.lease && new Lease(kube, options.lease, log);
  const ended = new AbortController();
  const isLeading = (): boolean => !ended.signal.aborted && (lease?.isHeld ?? true);
  const metrics = new Metrics();
  const reconciler = new Reconciler(fenced(kube, isLeading), metrics, options);
  let leader: string | undefined;
  // A standby is ready, or a rolling update of the controller would wait for it for ever.
  const isReady = (): boolean => !signal.aborted && (reconciler.isSynced || leader !== undefined);
  const print = (): string => metrics.print([['davit_leader', {}, Number(isLeading())], ...reconciler.readings()]);
  const servers: Server[] = [];
  const serve = async (address: Address | undefined, probes: Probes, what: string): Promise<void> => {
    if (!address) return;
    const { server, port } = await serveEndpoints(address, probes);
    servers.push(server);
    log('info', `serving ${what}`, { port });
  };
  let renewing: Promise<void> | undefined;
  try {
    await serve(options.listen, { isReady, metrics: print }, 'health and metrics');
    await serve(options.listenForProbes, { isReady }, 'health');
    // Without its kinds a standby fails now, and not once it is needed.
    await servedKinds(kube, { ...options, log: () => {} });
    await lease?.acquire(signal, (holder) => {
      if (holder !== leader) log('info', 'standing by', { leader: holder });
      leader = holder;
    });
    renewing = lease?.keep(ended.signal);
    const untilStopped = async (): Promise<void> => {
      await reconciler.run(await servedKinds(kube, options), AbortSignal.any([signal, ended.signal]));
      log('info', 'stopping');
      await Promise.race([reconciler.drain(), sleep(options.shutdownGraceMs, undefined, { signal: ended.signal })]);
    };
    await Promise.race([untilStopped(), ...(renewing ? [renewing] : [])]);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    // Writing ends first, so that an unfinished rollout stays pending and the next leader resumes it, hooks and all.
    ended.abort();
    void reconciler.drain();
    reconciler.close();
    await renewing?.catch(() => {});
    await lease?.release();
    for (const server of servers) server.close().closeAllConnections();
  }
}

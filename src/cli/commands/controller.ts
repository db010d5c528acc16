import { realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { type Command, InvalidArgumentError } from 'commander';
import { runController } from '../../controller/controller.ts';
import type { Address } from '../../controller/endpoints.ts';
import { chartFreshMs } from '../../controller/inputs.ts';
import { davitKinds } from '../../controller/kinds.ts';
import { jsonLog } from '../../controller/log.ts';
import { sha256 } from '../../source/digest.ts';
import { createChartStore } from '../../source/store.ts';
import type { Invocation } from '../command.ts';
import { parseAddress } from '../flags/address.ts';
import { addClusterFlags, type ClusterFlags, connectFromFlags } from '../flags/cluster.ts';
import { collect } from '../flags/collect.ts';
import { addProviderFlag, parseCount } from '../flags/declared.ts';
import { addOperatorFlags, type OperatorFlags, operatorSettingsOf } from '../flags/operator.ts';
import { parseTimeout } from '../flags/rollout.ts';
import { addExamples, describeNamespaceFlag } from '../help.ts';

interface Flags extends ClusterFlags, OperatorFlags {
  controllerNamespace?: string;
  chartRoot?: string;
  cloudProvider?: string;
  allowSource?: string[];
  shard?: string;
  concurrency?: number;
  maxBackoff?: number;
  leaderElect?: boolean;
  leaderElectionId?: string;
  leaseDuration?: number;
  shutdownGrace?: number;
  listen?: Address;
}

function parseFolder(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new InvalidArgumentError('It is not a folder.');
  return path;
}

function parseSource(prefix: string, earlier?: string[]): string[] {
  if (!URL.canParse(prefix) || !new URL(prefix).host)
    throw new InvalidArgumentError('It must be a URL, such as oci://registry.example/charts.');
  return collect(prefix, earlier);
}

function parseLeaseDuration(text: string): number {
  const ms = parseTimeout(text);
  if (ms < 1000) throw new InvalidArgumentError('It must be at least 1s.');
  return ms;
}

function parseBackoff(text: string): number {
  const ms = parseTimeout(text);
  if (ms < 100 || ms > 86_400_000) throw new InvalidArgumentError('It must be between 100ms and 24h.');
  return ms;
}

/** Controllers compete for one Lease only if they would reconcile the same resources. */
function leaseName(scope: (string | undefined)[]): string {
  if (scope.every((part) => part === undefined)) return 'davit';
  return `davit-${sha256(JSON.stringify(scope)).slice(0, 10)}`;
}

async function run(flags: Flags, { env, signal }: Invocation): Promise<void> {
  // On a large node V8 lets the heap grow to four times what is live, whatever the pod's request.
  setFlagsFromString('--heap-growing-percent=40');
  const { namespace, shard, chartRoot, allowSource: allowedSources } = flags;
  const log = jsonLog((line) => process.stderr.write(line));
  // `--namespace` is where the tenants are, so it must never become the namespace that has the controller's rights.
  const kube = await connectFromFlags({ ...flags, namespace: undefined }, { ...env, HELM_NAMESPACE: undefined });
  const ownNamespace =
    flags.controllerNamespace ?? (kube.namespace === 'default' && !flags.watchesFile ? 'davit-system' : kube.namespace);
  log('info', 'starting', {
    image: env.DAVIT_IMAGE,
    server: kube.server,
    controllerNamespace: ownNamespace,
    namespace,
    shard,
  });
  try {
    const operator = await operatorSettingsOf(flags, { env, log, ownNamespace });
    const name = flags.leaderElectionId ?? leaseName([namespace, shard, ...operator.scope]);
    const lease = {
      namespace: flags.leaderElectionNamespace ?? ownNamespace,
      name,
      durationMs: flags.leaseDuration ?? 15_000,
    };
    await runController(kube, {
      kinds: operator.isAlone ? operator.kinds : [...davitKinds(ownNamespace), ...operator.kinds],
      namespace,
      shard,
      cloudProvider: flags.cloudProvider,
      charts: createChartStore({
        env,
        freshForMs: chartFreshMs,
        tenants: { chartRoot, allowedSources },
        onWarning: (text) => log('warn', text),
      }),
      allowedSources,
      jobImage: env.DAVIT_IMAGE,
      ownAccount: env.DAVIT_SERVICE_ACCOUNT,
      workerFile: join(dirname(realpathSync(process.argv[1] as string)), 'render-worker.cjs'),
      concurrency: flags.concurrency ?? flags.maxConcurrentReconciles ?? 64,
      longestRetryMs: flags.maxBackoff ?? 300_000,
      lease: (flags.leaderElect ?? operator.electsByDefault) ? lease : undefined,
      listen: flags.listen ?? operator.listen,
      listenForProbes: operator.listenForProbes,
      shutdownGraceMs: flags.shutdownGrace ?? 10_000,
      log,
      signal,
    });
  } finally {
    kube.close();
    // A code cache is valid only under the flags that it was saved with.
    setFlagsFromString('--heap-growing-percent=0');
  }
}

export function define(command: Command, invocation: Invocation): void {
  addProviderFlag(command)
    .option(
      '--controller-namespace <name>',
      "where the Lease is, and resources have the controller's rights (default: the pod's or the context's, or davit-system)",
    )
    .option(
      '--chart-root <folder>',
      'the folder that chart.path is relative to; without it, chart.path is refused',
      parseFolder,
    )
    .option('--allow-source <url>', 'fetch charts only from under this URL; may be repeated', parseSource)
    .option('--shard <name>', 'reconcile the resources with this davit.dev/shard label (default: those without one)')
    .option(
      '--concurrency <count>',
      'how many resources are worked on at once, besides those that wait (default: 64)',
      parseCount,
    )
    .option('--max-backoff <duration>', 'the longest pause before a failure is tried again (default: 5m)', parseBackoff)
    .option('--leader-elect', 'work only while holding the Lease (the default)')
    .option('--no-leader-elect', 'work without a Lease')
    .option('--leader-election-id <name>', 'the name of the Lease (default: one for each namespace and shard)')
    .option(
      '--lease-duration <duration>',
      'how long a silent leader keeps the Lease (default: 15s)',
      parseLeaseDuration,
    )
    .option('--shutdown-grace <duration>', 'how long running rollouts get after SIGTERM (default: 10s)', parseTimeout)
    .option('--listen <address>', 'serve /healthz, /readyz and /metrics here, as in :8080', parseAddress);
  addExamples(command, 'controller --namespace shop --listen :8080', 'controller --watches watches.yaml');
  addClusterFlags(addOperatorFlags(command)).action((flags: Flags) => run(flags, invocation));
  describeNamespaceFlag(command, 'reconcile the resources of this namespace only (default: all)');
}

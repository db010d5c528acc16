import { type Command, Option } from 'commander';
import type { Environment } from '../../base/directories.ts';
import type { Address } from '../../controller/endpoints.ts';
import type { ManagedKind } from '../../controller/kinds.ts';
import type { Log } from '../../controller/log.ts';
import { watchedKinds } from '../../controller/watched/kinds.ts';
import { parseAddress } from './address.ts';
import { parseCount } from './declared.ts';
import { parseTimeout } from './rollout.ts';

/** `--watches`, and the flags that the Deployments of Operator SDK's Helm operator pass. */
export interface OperatorFlags {
  namespace?: string;
  watches?: string;
  watchesFile?: string;
  reconcilePeriod?: number;
  maxConcurrentReconciles?: number;
  enableLeaderElection?: boolean;
  leaderElectionNamespace?: string;
  metricsBindAddress?: Address | 'off';
  metricsAddr?: Address | 'off';
  healthProbeBindAddress?: Address | 'off';
  metricsSecure?: boolean;
  metricsRequireRbac?: boolean;
}

interface OperatorSettings {
  kinds: ManagedKind[];
  /** The process stands in for Operator SDK's, and leaves Davit's own kinds to others. */
  isAlone: boolean;
  /** What sets its resources apart from those of other controllers. */
  scope: string[];
  electsByDefault: boolean;
  listen: Address | undefined;
  listenForProbes: Address | undefined;
}

const withoutEffect = [
  '--suppress-override-values',
  '--enable-http2',
  '--zap-devel',
  ...['encoder', 'log-level', 'stacktrace-level', 'time-encoding'].map((name) => `--zap-${name} <value>`),
];

const parseBinding = (text: string): Address | 'off' => (text === '0' || text === '' ? 'off' : parseAddress(text));

export function addOperatorFlags(command: Command): Command {
  const shown = [
    new Option('--watches <file>', "also make a release of each object of the kinds in Operator SDK's watches.yaml"),
    new Option('--watches-file <file>', 'stand in for Operator SDK: those kinds only, with its defaults').conflicts(
      'watches',
    ),
    new Option('--reconcile-period <duration>', 'how often a watched object is deployed again (default: 1m)').argParser(
      parseTimeout,
    ),
    new Option('--max-concurrent-reconciles <count>', 'the same as --concurrency').argParser(parseCount),
    new Option('--leader-election-namespace <name>', "where the Lease is (default: the controller's namespace)"),
    new Option('--metrics-bind-address <address>', 'the same as --listen; 0 serves nothing').argParser(parseBinding),
    new Option('--health-probe-bind-address <address>', 'serve /healthz and /readyz here').argParser(parseBinding),
  ];
  const hidden = [
    new Option('--metrics-addr <address>').argParser(parseBinding),
    ...['--enable-leader-election', '--metrics-secure', '--metrics-require-rbac', ...withoutEffect].map(
      (flag) => new Option(flag),
    ),
  ];
  for (const option of shown) command.addOption(option.helpGroup('Operators:'));
  for (const option of hidden) command.addOption(option.hideHelp());
  return command;
}

function metricsAddress(flags: OperatorFlags, isAlone: boolean, log: Log): Address | undefined {
  const address = flags.metricsBindAddress ?? flags.metricsAddr ?? (isAlone ? { port: 8080 } : 'off');
  if (address === 'off') return undefined;
  if (!flags.metricsSecure && !flags.metricsRequireRbac) return address;
  log('warn', 'metrics are not served: they were asked for behind TLS or RBAC, and Davit has only plain HTTP');
  return undefined;
}

export async function operatorSettingsOf(
  flags: OperatorFlags,
  { env, log, ownNamespace }: { env: Environment; log: Log; ownNamespace: string },
): Promise<OperatorSettings> {
  const file = flags.watchesFile ?? flags.watches;
  const isAlone = flags.watchesFile !== undefined;
  const namespaces = flags.namespace ? [] : [...new Set(env.WATCH_NAMESPACE?.match(/[^\s,]+/g))];
  const options = {
    env,
    log,
    namespaces,
    homeNamespace: ownNamespace,
    reconcilePeriodMs: flags.reconcilePeriod ?? 60_000,
  };
  const kinds = file === undefined ? [] : await watchedKinds({ ...options, file });
  const probes = flags.healthProbeBindAddress ?? (isAlone ? { port: 8081 } : 'off');
  return {
    kinds,
    isAlone,
    scope: kinds.map(({ selection }) => JSON.stringify(selection)),
    // An operator's role has rights on Leases only if it was meant to use one.
    electsByDefault: !isAlone || flags.enableLeaderElection === true,
    listen: metricsAddress(flags, isAlone, log),
    listenForProbes: probes === 'off' ? undefined : probes,
  };
}

import { type Command, Option } from 'commander';
import type { Environment } from '../../base/directories.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import { loadKubeconfig } from '../../kube/kubeconfig.ts';
import type { ClusterChoice } from '../../kube/settings.ts';
import type { Kube } from '../../kube/types.ts';
import { booleanOf } from '../helm/pflag.ts';
import { printWarning } from '../output/style.ts';
import { collect } from './collect.ts';

export interface ClusterFlags {
  namespace?: string;
  kubeconfig?: string;
  kubeContext?: string;
  context?: string;
  kubeApiserver?: string;
  kubeToken?: string;
  kubeCaFile?: string;
  kubeAsUser?: string;
  kubeAsGroup?: string[];
  kubeTlsServerName?: string;
  kubeInsecureSkipTlsVerify?: boolean;
}

/** Helm's global flags for choosing a cluster. */
export function addClusterFlags(command: Command): Command {
  const options = [
    new Option('-n, --namespace <name>', "namespace to work in (default: the context's)"),
    new Option('--kubeconfig <file>', 'kubeconfig to read, in place of KUBECONFIG and ~/.kube/config'),
    new Option('--kube-context <name>', 'context of the kubeconfig to use'),
    new Option('--context <name>', 'the same as --kube-context'),
    new Option('--kube-apiserver <url>', 'address of the API server'),
    new Option('--kube-token <token>', 'bearer token to log in with'),
    new Option('--kube-ca-file <file>', "certificate authority that signed the API server's certificate"),
    new Option('--kube-as-user <name>', 'user to impersonate'),
    new Option('--kube-as-group <name>', 'group to impersonate; may be repeated').argParser(collect),
    new Option('--kube-tls-server-name <name>', "name to expect in the API server's certificate"),
    new Option('--kube-insecure-skip-tls-verify', "do not check the API server's certificate"),
  ];
  for (const option of options) command.addOption(option.helpGroup('Cluster:'));
  return command;
}

/** Each flag wins over its HELM_* variable. */
export function clusterChoiceOf(flags: ClusterFlags, env: Environment): ClusterChoice {
  if (flags.context && flags.kubeContext && flags.context !== flags.kubeContext)
    throw new DavitError('usage', `--context ${flags.context} and --kube-context ${flags.kubeContext} disagree`, {
      hint: 'Give one of them.',
    });
  return {
    env,
    kubeconfig: flags.kubeconfig,
    namespace: flags.namespace ?? env.HELM_NAMESPACE,
    context: flags.kubeContext ?? flags.context ?? env.HELM_KUBECONTEXT,
    server: flags.kubeApiserver ?? env.HELM_KUBEAPISERVER,
    token: flags.kubeToken ?? env.HELM_KUBETOKEN,
    caFile: flags.kubeCaFile ?? env.HELM_KUBECAFILE,
    asUser: flags.kubeAsUser ?? env.HELM_KUBEASUSER,
    asGroups:
      flags.kubeAsGroup ??
      env.HELM_KUBEASGROUPS?.split(',')
        .map((group) => group.trim())
        .filter(Boolean),
    tlsServerName: flags.kubeTlsServerName ?? env.HELM_KUBETLS_SERVER_NAME,
    insecureSkipTlsVerify:
      flags.kubeInsecureSkipTlsVerify ?? booleanOf(env.HELM_KUBEINSECURE_SKIP_TLS_VERIFY ?? '') === true,
  };
}

export async function connectFromFlags(flags: ClusterFlags, env: Environment): Promise<Kube> {
  const { connect } = await import('../../kube/connect.ts');
  return connect(clusterChoiceOf(flags, env));
}

export async function withConnection<T>(
  flags: ClusterFlags,
  env: Environment,
  work: (kube: Kube) => Promise<T>,
): Promise<T> {
  const kube = await connectFromFlags(flags, env);
  try {
    return await work(kube);
  } finally {
    kube.close();
  }
}

/** Like Helm, takes the namespace from the kubeconfig if it can, and never fails for the lack of one. */
export function offlineNamespace(flags: ClusterFlags, env: Environment): string | undefined {
  const { namespace, kubeconfig, context } = clusterChoiceOf(flags, env);
  if (namespace) return namespace;
  try {
    const config = loadKubeconfig(env, kubeconfig);
    return config.context.get(context || config.currentContext || '')?.text('namespace');
  } catch (error) {
    printWarning(`using the namespace "default": ${messageOf(error)}`);
    return undefined;
  }
}

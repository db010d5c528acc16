import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { Environment } from '../base/directories.ts';
import { DavitError, messageOf } from '../base/error.ts';
import { stringifyJson, valueAt } from '../base/json.ts';
import { readYaml } from '../go/yaml/read.ts';
import type { Section } from './kubeconfig.ts';

export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: Environment;
  interactiveMode: string;
  installHint?: string;
  clusterInfo?: object;
}

interface PluginCredential {
  token?: string;
  cert?: string;
  key?: string;
  /** Milliseconds since the epoch. Infinity if it holds until the server refuses it. */
  expiresAt: number;
}

const v1 = 'client.authentication.k8s.io/v1';
const v1beta1 = 'client.authentication.k8s.io/v1beta1';

export function readExecPlugin(exec: Section, clusterInfo: object, env: Environment): ExecPlugin {
  const apiVersion = exec.text('apiVersion');
  if (apiVersion !== v1 && apiVersion !== v1beta1)
    throw exec.fault(`apiVersion must be ${v1} or ${v1beta1}`, "Write the kubeconfig again with your provider's tool.");
  const interactiveMode = exec.text('interactiveMode') ?? (apiVersion === v1beta1 ? 'IfAvailable' : '');
  if (!['Never', 'IfAvailable', 'Always'].includes(interactiveMode))
    throw exec.fault('interactiveMode must be Never, IfAvailable or Always');
  // A bare name is looked up in PATH; anything else is a path.
  const command = /[/\\]/.test(exec.text('command') ?? '') ? exec.path('command') : exec.text('command');
  if (!command) throw exec.fault('it has no command');
  const added = exec.sections('env').map((variable) => {
    const name = variable.text('name');
    if (!name) throw variable.fault('it has no name');
    return [name, variable.text('value') ?? ''];
  });
  return {
    apiVersion,
    command,
    args: exec.texts('args'),
    env: { ...env, ...Object.fromEntries(added) },
    interactiveMode,
    installHint: exec.text('installHint'),
    clusterInfo: exec.flag('provideClusterInfo') ? clusterInfo : undefined,
  };
}

function pluginFault(plugin: ExecPlugin, problem: string, hint?: string): DavitError {
  return new DavitError('credential-plugin', `the kubeconfig's credential plugin ${plugin.command} ${problem}`, {
    hint,
  });
}

/** No error quotes the output, which holds the credential. */
function parseOutput(plugin: ExecPlugin, output: string): PluginCredential {
  let reply: unknown;
  try {
    reply = readYaml(output);
  } catch {
    throw pluginFault(plugin, 'printed something other than JSON');
  }
  if (valueAt(reply, 'kind') !== 'ExecCredential') throw pluginFault(plugin, 'printed no ExecCredential');
  if (valueAt(reply, 'apiVersion') !== plugin.apiVersion)
    throw pluginFault(
      plugin,
      `did not answer in ${plugin.apiVersion}`,
      'Update the plugin, or the apiVersion under exec.',
    );
  const field = (name: string): string | undefined => {
    const value = valueAt(reply, 'status', name);
    return typeof value === 'string' && value ? value : undefined;
  };
  const [token, cert, key] = [field('token'), field('clientCertificateData'), field('clientKeyData')];
  if (!cert !== !key) throw pluginFault(plugin, 'gave only one of a certificate and its key');
  if (!token && !cert) throw pluginFault(plugin, 'gave neither a token nor a certificate');
  const expiry = field('expirationTimestamp');
  const expiresAt = expiry ? Date.parse(expiry) : Infinity;
  if (Number.isNaN(expiresAt)) throw pluginFault(plugin, 'gave an expirationTimestamp that is not a time');
  // Plugins written in Go print the zero time for "never".
  return { token, cert, key, expiresAt: expiresAt < 0 ? Infinity : expiresAt };
}

/** One run, by the ExecCredential protocol. The plugin keeps stderr, where it asks the user to log in. */
export async function runExecPlugin(plugin: ExecPlugin, signal: AbortSignal): Promise<PluginCredential> {
  const [{ spawn }, { isatty }] = await Promise.all([import('node:child_process'), import('node:tty')]);
  const interactive = plugin.interactiveMode !== 'Never' && isatty(0);
  if (plugin.interactiveMode === 'Always' && !interactive)
    throw pluginFault(plugin, 'needs a terminal', 'Run the command with a terminal as its standard input.');
  const info = {
    kind: 'ExecCredential',
    apiVersion: plugin.apiVersion,
    spec: { cluster: plugin.clusterInfo, interactive },
  };
  const child = spawn(plugin.command, plugin.args, {
    env: { ...plugin.env, KUBERNETES_EXEC_INFO: stringifyJson(info) },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    signal,
  });
  const [output, [code, killedBy]] = await Promise.all([text(child.stdout), once(child, 'exit')]).catch((error) => {
    // A process that the plugin started may hold the pipe open.
    child.stdout.destroy();
    signal.throwIfAborted();
    if (error.code !== 'ENOENT') throw pluginFault(plugin, `cannot be run: ${messageOf(error)}`);
    throw pluginFault(plugin, 'was not found', plugin.installHint?.trim() ?? 'Install it, or add its folder to PATH.');
  });
  if (code === 0) return parseOutput(plugin, output);
  const problem = killedBy ? `was ended by ${killedBy}` : `failed with exit code ${code}`;
  throw pluginFault(plugin, problem, 'Its own message is above. You may have to log in to your provider again.');
}

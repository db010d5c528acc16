import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { type Environment, homeDirectory } from '../../base/directories.ts';
import type { Chart } from '../../chart/types.ts';
import { sourceFromArgument } from '../../source/argument.ts';
import { createChartStore } from '../../source/store.ts';
import type { HelmPaths } from '../../source/types.ts';
import { readTlsFiles, readUserFile, type TlsFiles } from '../../source/user-files.ts';
import type { Invocation } from '../command.ts';
import { printWarning } from '../output/style.ts';

export interface ChartFlags extends HelmPaths, TlsFiles {
  repo?: string;
  version?: string;
  devel?: boolean;
  username?: string;
  password?: string;
  insecureSkipTlsVerify?: boolean;
  passCredentials?: boolean;
  plainHttp?: boolean;
  verify?: boolean;
  keyring?: string;
  dependencyUpdate?: boolean;
}

const flags: [flag: string, description: string][] = [
  ['--repo <url>', 'the repository that holds the named chart'],
  ['--version <range>', 'a version or a range, such as 1.2.3 or ^1.2 (default: the newest stable version)'],
  ['--devel', 'without --version, consider prereleases too'],
  ['--username <name>', 'the user for the repository or registry'],
  ['--password <password>', 'the password for the repository or registry'],
  ['--ca-file <file>', "the authorities that vouch for the source's certificate"],
  ['--cert-file <file>', 'a client certificate for the source'],
  ['--key-file <file>', 'the key of the client certificate'],
  ['--insecure-skip-tls-verify', "do not check the source's certificate"],
  ['--pass-credentials', 'also send the credentials to other hosts that the index names'],
  ['--plain-http', 'speak HTTP to an OCI registry'],
  ['--verify', 'refuse the chart unless a key of the keyring signed it'],
  ['--keyring <file>', 'the public keys for --verify (default: ~/.gnupg/pubring.gpg)'],
  ['--dependency-update', 'fetch missing dependencies by range, ignoring Chart.lock'],
  ['--repository-config <file>', "Helm's repositories.yaml"],
  ['--registry-config <file>', "Helm's registry logins"],
  ['--repository-cache <folder>', "Helm's copies of repository indexes"],
];

/** Helm's flags for finding a chart. */
export function addChartFlags(command: Command): Command {
  for (const [flag, description] of flags) command.addOption(new Option(flag, description).helpGroup('Chart source:'));
  return command;
}

function readKeyring(file: string | undefined, env: Environment): Buffer {
  return readUserFile(file ?? join(env.GNUPGHOME || join(homeDirectory(env), '.gnupg'), 'pubring.gpg'), 'the keyring');
}

export async function loadChartArgument(argument: string, options: ChartFlags, invocation: Invocation): Promise<Chart> {
  const { env } = invocation;
  const { username, password, insecureSkipTlsVerify, passCredentials, plainHttp } = options;
  const version = options.version || (options.devel ? '>0.0.0-0' : undefined);
  const source = sourceFromArgument(argument, { repository: options.repo, version });
  return createChartStore({ env, helmPaths: options, onWarning: printWarning }).load(source, {
    credentials: { username, password, ...readTlsFiles(options) },
    keyring: options.verify ? readKeyring(options.keyring, env) : undefined,
    ignoreLock: options.dependencyUpdate,
    insecureSkipTlsVerify,
    passCredentials,
    plainHttp,
    // Asking for the signal installs handlers, which a local chart can do without.
    signal: 'path' in source ? undefined : invocation.signal,
  });
}

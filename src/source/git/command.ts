import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../base/directories.ts';
import { DavitError } from '../../base/error.ts';
import { addressOf, proxyFor } from '../../base/proxy-choice.ts';
import { type Access, authorizationHeader } from '../access.ts';
import { vettedAddresses } from '../policy.ts';
import { runProgram } from '../program.ts';
import type { Session } from '../session.ts';
import { describeUrl, describeUrlText } from '../url.ts';

export interface GitRemote {
  access: Access;
  /** What git is given. It has no password in it, since anyone can read a command line. */
  address: string;
}

/** An empty repository in a private temporary folder. */
export interface ScratchRepository {
  folder: string;
  /** Runs a command that talks to the remote: `git ...options -- address ...refs`. */
  remote(options: string[], refs: string[], signal: AbortSignal): Promise<string>;
  /** Runs a command with nobody's settings, so that no filter, hook or `autocrlf` touches the files. */
  local(words: string[], signal: AbortSignal): Promise<string>;
  remove(): Promise<void>;
}

type Setting = [key: string, value: string];

const timeoutMs = 600_000;
/** Set inside git's own hooks, where they would point these commands at the user's repository. */
const repositoryVariable = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|NAMESPACE|QUARANTINE_PATH)$/;

function withSettings(env: Environment, settings: Setting[]): Environment {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + settings.length) };
}

async function httpSettings({ env, forTenants }: Session, access: Access, folder: string): Promise<Setting[]> {
  const { url, credentials } = access;
  const settings: Setting[] = [
    ['http.lowSpeedLimit', '1'],
    ['http.lowSpeedTime', '60'],
  ];
  const authorization = authorizationHeader(credentials);
  if (authorization && /[^ -~]/.test(authorization))
    throw new DavitError('source-denied', `the token for ${url.host} has a character that no header can carry`);
  if (authorization) settings.push(['http.extraHeader', `Authorization: ${authorization}`]);
  const pems = { sslCAInfo: credentials.ca, sslCert: credentials.cert, sslKey: credentials.key };
  for (const [name, pem] of Object.entries(pems)) {
    if (!pem) continue;
    await writeFile(join(folder, name), pem, { mode: 0o600 });
    settings.push([`http.${name}`, join(folder, name)]);
  }
  if (access.insecureSkipTlsVerify) settings.push(['http.sslVerify', 'false']);
  // Git would take the credentials along to the new host, and connect to it unchecked.
  if (authorization || credentials.cert || forTenants) settings.push(['http.followRedirects', 'false']);
  if (forTenants) {
    const proxy = proxyFor(url, env);
    const addresses = await vettedAddresses(url, proxy !== undefined).catch((error: Error) => {
      throw error instanceof DavitError
        ? error
        : new DavitError('source-unreachable', `cannot resolve ${url.hostname}`);
    });
    const list = addresses.map(({ address, family }) => (family === 6 ? `[${address}]` : address)).join();
    if (proxy) settings.push(['http.proxy', proxy.href]);
    else if (!url.hostname.startsWith('['))
      settings.push(['http.curloptResolve', `${url.hostname}:${addressOf(url).port}:${list}`]);
  }
  return settings;
}

function failure(url: URL, stderr: string): DavitError {
  // Lines that the server wrote could repeat the credentials.
  const lines = stderr.split('\n').filter((line) => line.trim() && !/^(remote|hint|warning):/i.test(line));
  const said = (lines[0] ?? 'git failed').replace(/^(fatal|error): /, '').replace(/\w+:\/\/[^\s']+/g, describeUrlText);
  const message = `cannot fetch ${describeUrl(url)}: ${said.slice(0, 300)}`;
  if (
    /resolve host|connect to|connection (refused|timed out|reset)|unreachable|too slow|error: (429|50\d)/i.test(stderr)
  )
    return new DavitError('source-unreachable', message);
  if (/authentication failed|could not read (username|password)|permission denied|error: 40[13]/i.test(stderr))
    return new DavitError('source-denied', `${describeUrl(url)}: access denied`, {
      hint: 'Check the address and the credentials.',
    });
  const hint = /error: 30\d/.test(stderr)
    ? 'It redirects. Give the address that it leads to, which often ends in .git.'
    : undefined;
  return new DavitError('git-failed', message, { hint });
}

export async function createScratchRepository(
  session: Session,
  { access, address }: GitRemote,
): Promise<ScratchRepository> {
  const folder = await mkdtemp(join(tmpdir(), 'davit-git-'));
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  const common = { GIT_DIR: join(folder, 'git'), GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' };
  const isolated = {
    ...common,
    PATH: session.env.PATH,
    HOME: folder,
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: '1',
  };
  const inherited = Object.entries(session.env).filter(([name]) => !repositoryVariable.test(name));
  const run = async (words: string[], env: Environment, signal: AbortSignal): Promise<string> => {
    const { succeeded, stdout, stderr } = await runProgram('git', words, { env, signal, timeoutMs });
    if (!succeeded) throw failure(access.url, stderr);
    return stdout;
  };
  try {
    const overHttp = access.url.protocol.startsWith('http');
    const base: Record<string, string | undefined> = session.forTenants
      ? { ...isolated, GIT_SSL_CAINFO: session.env.SSL_CERT_FILE, GIT_ALLOW_PROTOCOL: 'https:http' }
      : { ...Object.fromEntries(inherited), ...common, GIT_ALLOW_PROTOCOL: 'https:http:ssh:git:file' };
    // The variable would win over the setting.
    if (access.credentials.ca) delete base.GIT_SSL_CAINFO;
    const remoteEnv = withSettings(base, [
      ['core.hooksPath', devNull],
      ['fetch.unpackLimit', '1'],
      ['maintenance.auto', 'false'],
      ['gc.auto', '0'],
      ...(overHttp ? await httpSettings(session, access, folder) : []),
    ]);
    await run(['init', '--quiet', '--bare', '--template='], isolated, session.signal);
    return {
      folder,
      remote: (options, refs, signal) => run([...options, '--', address, ...refs], remoteEnv, signal),
      local: (words, signal) => run(words, isolated, signal),
      remove,
    };
  } catch (error) {
    await remove();
    throw error;
  }
}

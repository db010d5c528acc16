import { join } from 'node:path';
import { type Environment, homeDirectory } from '../../base/directories.ts';
import { DavitError } from '../../base/error.ts';
import { isObject, type Json, textAt, tryParseJson, valueAt } from '../../base/json.ts';
import { runProgram } from '../program.ts';
import { readUserFileIfPresent } from '../user-files.ts';

export interface RegistryLogin {
  username?: string;
  password?: string;
  /** Sent to the registry as it is. */
  token?: string;
  /** Exchanged for a token at the registry's token service. */
  refreshToken?: string;
}

export const dockerHubHost = 'registry-1.docker.io';

export function isLogin(login: RegistryLogin): boolean {
  return Boolean(login.username || login.password || login.token || login.refreshToken);
}

async function askHelper(
  helper: string,
  server: string,
  env: Environment,
  signal: AbortSignal,
): Promise<RegistryLogin> {
  const program = `docker-credential-${helper}`;
  const { succeeded, stdout } = await runProgram(program, ['get'], { env, signal, input: server, timeoutMs: 120_000 });
  if (!succeeded && stdout.includes('credentials not found')) return {};
  const reply = succeeded ? tryParseJson(stdout) : undefined;
  if (!isObject(reply))
    throw new DavitError('credential-helper-failed', `${program} gave no login for ${server}`, {
      hint: `Run "echo ${server} | ${program} get" to see why.`,
    });
  const [username, secret] = [textAt(reply, 'Username'), textAt(reply, 'Secret')];
  return username === '<token>' ? { refreshToken: secret } : { username, password: secret };
}

function storedLogin(auths: Json | undefined, server: string): RegistryLogin {
  if (!isObject(auths)) return {};
  // Older clients wrote keys such as `https://host/v1/`.
  const hostOf = (key: string): string | undefined => key.replace(/^https?:\/\//, '').split('/')[0];
  const entry = valueAt(auths, server) ?? Object.entries(auths).find(([key]) => hostOf(key) === hostOf(server))?.[1];
  const pair = /^([^:]*):(.*)$/s.exec(Buffer.from(textAt(entry, 'auth') ?? '', 'base64').toString());
  return {
    username: pair?.[1] ?? textAt(entry, 'username'),
    password: pair?.[2] ?? textAt(entry, 'password'),
    token: textAt(entry, 'registrytoken'),
    refreshToken: textAt(entry, 'identitytoken'),
  };
}

/** The name under which logins for a host are stored. */
function serverOf(host: string): string {
  return host === dockerHubHost || host === 'docker.io' ? 'https://index.docker.io/v1/' : host;
}

/** The login that a Docker configuration itself holds for a host. No credential helper is run. */
export function loginInConfig(config: Buffer, host: string): Omit<RegistryLogin, 'refreshToken'> | undefined {
  const auths = valueAt(tryParseJson(config), 'auths');
  const logins = [serverOf(host), host].map((server) => storedLogin(auths, server));
  return logins.map(({ username, password, token }) => ({ username, password, token })).find(isLogin);
}

/** What `helm registry login`, or else `docker login`, left for a registry. Empty if neither did. */
export async function findRegistryLogin(
  host: string,
  settings: { env: Environment; registryConfig: string; signal: AbortSignal },
): Promise<RegistryLogin> {
  const { env, signal } = settings;
  const server = serverOf(host);
  const dockerConfig = join(env.DOCKER_CONFIG || join(homeDirectory(env), '.docker'), 'config.json');
  for (const file of [settings.registryConfig, dockerConfig]) {
    const data = readUserFileIfPresent(file, 'the registry logins in');
    if (!data?.toString().trim()) continue;
    const config = tryParseJson(data);
    if (!isObject(config))
      throw new DavitError('invalid-registry-config', `${file} is not a JSON object`, {
        hint: 'Repair it, or remove it and log in again.',
      });
    const helper = textAt(config, 'credHelpers', server) ?? textAt(config, 'credsStore');
    const login = helper ? await askHelper(helper, server, env, signal) : storedLogin(config.auths, server);
    if (isLogin(login)) return login;
  }
  return {};
}

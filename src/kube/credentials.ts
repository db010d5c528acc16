import { DavitError } from '../base/error.ts';
import { type ExecPlugin, runExecPlugin } from './exec-plugin.ts';
import { readSetting } from './kubeconfig.ts';

/** How a user proves who they are. A file wins over the value beside it. */
export interface Login {
  token?: string;
  tokenFile?: string;
  /** `user:password`. */
  basic?: string;
  cert?: string;
  certFile?: string;
  key?: string;
  keyFile?: string;
  plugin?: ExecPlugin;
}

export interface Credential {
  /** The value of the Authorization header. */
  authorization?: string;
  cert?: string;
  key?: string;
  expiresAt: number;
}

export interface Credentials {
  /** Callers that find it expired at the same time share one renewal. */
  current(): Credential | Promise<Credential>;
  /** Forgets a credential that the server refused, unless it has been replaced already. */
  reject(credential: Credential): void;
}

/** The kubelet rotates a pod's token long before it expires, so reading it this often is enough. */
const rereadAfterMs = 60_000;

function bearer(text: string | undefined): string | undefined {
  const token = text?.trim();
  if (token && /[^ -~]/.test(token))
    throw new DavitError('bad-kubeconfig', 'the token holds a line break or another character that it cannot hold');
  return token ? `Bearer ${token}` : undefined;
}

function readToken({ token, tokenFile }: Login): string | undefined {
  if (!tokenFile) return token;
  try {
    const text = readSetting(tokenFile, 'token file');
    if (text.trim()) return text;
    throw new DavitError('bad-kubeconfig', `the token file ${tokenFile} is empty`);
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

function readCredential(login: Login): Credential {
  const cert = login.certFile ? readSetting(login.certFile, 'client certificate') : login.cert;
  return {
    authorization: login.basic ? `Basic ${Buffer.from(login.basic).toString('base64')}` : bearer(readToken(login)),
    cert,
    key: cert && (login.keyFile ? readSetting(login.keyFile, 'client key') : login.key),
    expiresAt: Date.now() + rereadAfterMs,
  };
}

/** `closed` ends a plugin that is still running. */
export function createCredentials(login: Login, closed: AbortSignal): Credentials {
  let known: Credential | undefined;
  let isRejected = false;
  let renewal: Promise<Credential> | undefined;

  async function obtain(): Promise<Credential> {
    if (login.plugin) {
      const { token, ...rest } = await runExecPlugin(login.plugin, closed);
      return { authorization: bearer(token), ...rest };
    }
    try {
      return readCredential(login);
    } catch (error) {
      // A file can be missing or empty for a moment while it is replaced.
      if (known) return { ...known, expiresAt: Date.now() + 1000 };
      throw error;
    }
  }

  return {
    current() {
      if (known && !isRejected && Date.now() < known.expiresAt) return known;
      renewal ??= obtain()
        .then((credential) => {
          known = credential;
          isRejected = false;
          return credential;
        })
        .finally(() => {
          renewal = undefined;
        });
      return renewal;
    },
    reject(credential) {
      if (credential === known) isRejected = true;
    },
  };
}

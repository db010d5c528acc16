import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { AuthorizationError, connect as dial, type NatsConnection, TimeoutError } from '@nats-io/transport-node';
import bcrypt from 'bcryptjs';
import { DavitError } from '../../../../base/error.ts';
import { textAt, valueAt } from '../../../../base/json.ts';
import { toBase64 } from '../../../../base/text.ts';
import { hasStatus } from '../../../../kube/errors.ts';
import { referenceNotFound } from '../../../references.ts';
import { generatePassword } from '../passwords.ts';
import type { Driver, Link, Login } from '../types.ts';
import { accountsFile, decodeLedger, encodeLedger, type NatsAccount, witnessOf } from './nats-accounts.ts';
import { connectMs, tlsOptions } from './tls.ts';

// NATS reads user names and passwords only from its configuration. So its administration is a Secret that it includes.

const [fileKey, ledgerKey] = ['accounts.conf', 'apps.json'];
/** A kubelet takes up to a minute and a half to show a pod the new content of a Secret. */
const reloadMs = 180_000;
/** The passwords are random, so a higher cost would only slow each login. */
const bcryptCost = 6;

/** Undefined if the server does not know the login. */
async function logIn(link: Link, login: Login, triesLeft = 3): Promise<NatsConnection | undefined> {
  const { host, port } = link.address;
  try {
    const connection = await dial({
      servers: `${isIP(host) === 6 ? `[${host}]` : host}:${port}`,
      user: login.username,
      pass: login.password,
      tls: (tlsOptions(link) as { ca?: string } | undefined) ?? null,
      timeout: connectMs,
      reconnect: false,
      ignoreClusterUpdates: true,
    });
    link.atEnd(() => connection.close());
    // A server without any user lets everyone in.
    if (connection.info?.auth_required) return connection;
    await connection.close();
  } catch (error) {
    if (error instanceof AuthorizationError) return undefined;
    // A reload drops the connections that have yet to log in.
    if (error instanceof TimeoutError || triesLeft === 0) throw error;
    await sleep(100, undefined, { signal: link.signal });
    return logIn(link, login, triesLeft - 1);
  }
  return undefined;
}

async function awaitLogin(link: Link, login: Login, secret: string): Promise<NatsConnection> {
  const deadline = Date.now() + reloadMs;
  for (let pauseMs = 50; Date.now() < deadline; pauseMs = Math.min(pauseMs * 1.5, 3000)) {
    const connection = await logIn(link, login);
    if (connection) return connection;
    await sleep(pauseMs, undefined, { signal: link.signal });
  }
  throw new DavitError('middleware-failed', `it has not loaded the new account after ${reloadMs / 60_000} minutes`, {
    hint: `The server must include ${fileKey} of ${secret} in its accounts, and reload when that changes.`,
  });
}

async function deleteStreams(connection: NatsConnection): Promise<void> {
  const ask = async (subject: string) => {
    const reply = await connection.request(`$JS.API.STREAM.${subject}`, '', { timeout: 30_000 });
    const { error, streams } = reply.json<{ error?: { description: string }; streams?: string[] | null }>();
    if (error) throw new Error(`cannot delete the app's streams: ${error.description}`);
    return streams ?? [];
  };
  for (let page = await ask('NAMES'); page.length > 0; page = await ask('NAMES'))
    for (const name of page) await ask(`DELETE.${name}`);
}

export async function connect(link: Link<'nats'>): Promise<Driver> {
  const { kube, signal, server, claim } = link;
  const { account, mark, app } = claim;
  const ref = { apiVersion: 'v1', kind: 'Secret', namespace: link.namespace, ...server.adminSecret };
  const secretName = `the Secret ${ref.namespace}/${ref.name}`;
  const subjects = Object.fromEntries(claim.stores.flatMap(({ name, rights }) => (rights ? [[name, rights]] : [])));
  const hashOf = (password: string): string => bcrypt.hashSync(password, bcryptCost);

  async function read() {
    const secret = await kube.get(ref, { signal });
    if (!secret) throw referenceNotFound(secretName);
    const text = (key: string): string => Buffer.from(textAt(secret, 'data', key) ?? '', 'base64').toString();
    if (
      !text(ledgerKey) &&
      text(fileKey)
        .replace(/^\s*#.*$/gm, '')
        .trim()
    )
      throw new DavitError('middleware-taken', `${fileKey} of ${secretName} holds accounts that Davit did not write`, {
        hint: "Leave that key empty, and put the server's own accounts beside the line that includes it.",
      });
    const accounts = decodeLedger(text(ledgerKey), `${ref.namespace}/${ref.name}`);
    return { secret, accounts, entry: Object.hasOwn(accounts, account) ? accounts[account] : undefined };
  }

  /** Other apps write the same Secret, so a write that finds it changed starts again. */
  async function update(change: (entry: NatsAccount | undefined) => NatsAccount | undefined): Promise<void> {
    for (;;) {
      const { secret, accounts, entry } = await read();
      if (entry && entry.mark !== mark) throw new Error(`another app has taken the account ${account} meanwhile`);
      const next = change(entry);
      if (isDeepStrictEqual(next, entry)) return;
      if (next) accounts[account] = next;
      else delete accounts[account];
      const data = {
        ...(valueAt(secret, 'data') as object),
        [fileKey]: toBase64(accountsFile(accounts)),
        [ledgerKey]: toBase64(encodeLedger(accounts)),
      };
      try {
        await kube.replace({ ...secret, data }, { signal });
        return;
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
      }
    }
  }

  /** What it was once given stays, since JetStream's data would go with it. */
  const wanted = (entry: NatsAccount | undefined): NatsAccount => ({
    mark,
    app,
    passwordHash:
      entry && bcrypt.compareSync(link.password, entry.passwordHash) ? entry.passwordHash : hashOf(link.password),
    locked: false,
    used: entry?.used ?? false,
    jetStream: server.jetStream || (entry?.jetStream ?? false),
    subjects,
  });

  return {
    async inspect() {
      const { entry } = await read();
      const own = Object.keys(entry?.subjects ?? {});
      const holdings = { own, existing: own };
      if (entry?.mark !== mark) return { ...holdings, account: entry ? 'foreign' : 'absent' };
      if (entry.locked) return { ...holdings, account: 'locked' };
      const isCurrent = entry.used && isDeepStrictEqual(entry, wanted(entry));
      return { ...holdings, account: isCurrent ? 'ready' : 'outdated' };
    },
    // Whatever the answer, this shows before any write that the server can be reached.
    planContents: () =>
      logIn(link, { username: account, password: link.password }).then(() => ({ creates: [], changes: [] })),
    openAccount: () => update(wanted),
    lockAccount: () => update((entry) => entry && { ...entry, locked: true, passwordHash: hashOf(generatePassword()) }),
    async dropAccount() {
      const { entry } = await read();
      if (entry?.jetStream && entry.used) {
        const password = generatePassword();
        await update((current) => current && { ...current, passwordHash: hashOf(password) });
        await deleteStreams(await awaitLogin(link, { username: account, password }, secretName));
      }
      await update(() => undefined);
    },
    // Subjects are rights of the account, and hold nothing.
    async addStore() {},
    async deleteStore() {},
    revoke: (name) =>
      update((entry) => {
        const others = Object.entries(entry?.subjects ?? {}).filter(([subject]) => subject !== name);
        return entry && { ...entry, subjects: Object.fromEntries(others) };
      }),
    async fillContents() {
      const { entry } = await read();
      await awaitLogin(
        link,
        { username: witnessOf(account, entry ?? wanted(entry)), password: link.password },
        secretName,
      );
      await update((entry) => entry && { ...entry, used: true });
    },
  };
}

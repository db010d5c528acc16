import { isIP } from 'node:net';
import { DavitError, messageOf } from '../../../base/error.ts';
import { createLimiter, type Limiter } from '../../../base/limit.ts';
import { remembered } from '../../../base/once.ts';
import { forwardService } from '../../../kube/service-forward.ts';
import { unlessAborted } from '../../../kube/waiting.ts';
import { checkAllowed, vettedAddresses } from '../../../source/policy.ts';
import { type References, readData, referenceNotFound } from '../../references.ts';
import type { ProvisionContext } from '../provision.ts';
import { serverKinds } from './servers.ts';
import type { Claim, Connect, Driver, Link, Login, Server, ServerType } from './types.ts';

const operationMs = 300_000;
/** By default PostgreSQL takes 100 connections and MySQL 151, and the running apps need most of them. */
const operationsPerServer = 8;

const queues = new Map<string, Limiter>();

async function secretTexts(references: References, name: string, ...keys: string[]): Promise<string[]> {
  const data = await readData(references, 'Secret', name);
  const secret = `the Secret ${references.namespace}/${name}`;
  if (!data) throw referenceNotFound(secret);
  return keys.map((key) => {
    // A value that came from a file or from `echo` ends in a line break, which no server has in its password.
    const text = data
      .get(key)
      ?.toString()
      .replace(/\r?\n$/, '');
    if (text === undefined) throw referenceNotFound(`the key ${key} of ${secret}`);
    return text;
  });
}

function adminUrl(type: ServerType, server: Server): URL {
  const host = server.adminHost ?? server.host;
  const port = server.adminPort ?? (type !== 'rabbitmq' ? server.port : server.tls ? 15_671 : 15_672);
  const text = `${type}://${isIP(host) === 6 ? `[${host}]` : host.toLowerCase()}:${port}`;
  if (URL.canParse(text)) return new URL(text);
  throw new DavitError('invalid-platform', `middleware.${type}: ${host} is no host`, {
    hint: 'A port goes in `port`.',
  });
}

/**
 * Only a controller may take its own DNS for the cluster's. Anywhere else the same name could be another cluster's
 * Service, which must not get this one's administrator's password.
 */
async function reach(url: URL, context: ProvisionContext, signal: AbortSignal, onError: (error: unknown) => void) {
  const { references, kube } = context;
  const port = Number(url.port);
  if (references.ownAccount === undefined) checkAllowed(url, references.allowedSources);
  const [, name, namespace] = /^([^.]+)\.([^.]+)\.svc(?:\.|$)/.exec(url.hostname) ?? [];
  if (!name || references.onData) {
    const found = await vettedAddresses(url, name !== undefined);
    const address = found.find(({ family }) => family === 4) ?? found[0];
    if (address) return { host: address.address, port };
  }
  const service = await kube.get({ apiVersion: 'v1', kind: 'Service', namespace, name: name ?? '' }, { signal });
  if (!service) throw referenceNotFound(`the Service ${namespace}/${name}`);
  return { host: '127.0.0.1', port: await forwardService(kube, service, port, { signal, onError }) };
}

/** Lends a driver, for a bounded time. No password leaves it in an error. */
export async function withDriver<T>(
  claim: Claim,
  context: ProvisionContext,
  use: (driver: Driver) => Promise<T>,
): Promise<T> {
  const { type } = claim;
  const server: Server | undefined = context.platform.middleware[type];
  if (!server)
    throw new DavitError(
      'middleware-missing',
      `${claim.app.name} needs ${serverKinds[type].title}, which the Platform does not offer`,
      {
        hint: `Name a server and its admin Secret in the Platform's spec.middleware.${type}.`,
      },
    );
  const url = adminUrl(type, server);
  const operation = (): Promise<T> => lend(claim, server, url, context, use);
  // Each waits for the server's next reload, which serves them all.
  if (type === 'nats') return operation();
  // By namespace, so that no tenant waits for another's scripts.
  const key = `${context.references.namespace} ${url.href}`;
  const inTurn = remembered(queues, key, () => createLimiter(operationsPerServer));
  return unlessAborted(inTurn(operation), context.signal);
}

async function lend<T>(
  claim: Claim,
  server: Server,
  url: URL,
  context: ProvisionContext,
  use: (driver: Driver) => Promise<T>,
): Promise<T> {
  const { type } = claim;
  const { references } = context;
  const { title, load } = serverKinds[type];
  const password = context.secrets.get(claim.passwordKey) ?? '';
  const hidden = [password];
  const ending = new AbortController();
  const { signal } = ending;
  const closers: (() => unknown)[] = [];
  const quietly = async (close: () => unknown): Promise<unknown> =>
    Promise.resolve()
      .then(close)
      .catch(() => {});

  async function readAdmin(): Promise<Login> {
    const { name, usernameKey, passwordKey } = (server as Server<'mysql'>).adminSecret;
    const [username = '', secret = ''] = await secretTexts(references, name, usernameKey, passwordKey);
    hidden.push(secret);
    return { username, password: secret };
  }

  async function work(): Promise<T> {
    const { tls } = server;
    const [ca] = tls?.caSecret ? await secretTexts(references, tls.caSecret, 'ca.crt') : [];
    const link: Link = {
      claim,
      server,
      address: await reach(url, context, signal, (error) => ending.abort(error)),
      authority: url.host,
      tls: tls && { ca, serverName: tls.serverName ?? url.hostname.replace(/^\[|\]$/g, '') },
      password,
      readAdmin,
      kube: context.kube,
      namespace: references.namespace,
      signal,
      atEnd(close) {
        if (signal.aborted) void quietly(close);
        else closers.push(close);
        signal.throwIfAborted();
      },
    };
    const connect = (await load()).connect as Connect<ServerType>;
    return use(await connect(link));
  }

  context.signal?.throwIfAborted();
  const cancel = (): void => ending.abort(context.signal?.reason);
  const timer = setTimeout(
    () => ending.abort(new Error(`not done after ${operationMs / 60_000} minutes`)),
    operationMs,
  );
  context.signal?.addEventListener('abort', cancel);
  const ended = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  try {
    return await Promise.race([work(), ended]);
  } catch (error) {
    context.signal?.throwIfAborted();
    const known = error instanceof DavitError ? error : undefined;
    const said = messageOf(error) || (error as NodeJS.ErrnoException).code || 'failed';
    // The driver's own error may hold the statement or the options, so it is no `cause`.
    const message = hidden.filter(Boolean).reduce((text, secret) => text.replaceAll(secret, '***'), said);
    throw new DavitError(known?.code ?? 'middleware-failed', `${title} at ${url.host}: ${message}`, {
      hint: known ? known.hint : `Check the server, and the Platform's spec.middleware.${type}.`,
    });
  } finally {
    clearTimeout(timer);
    context.signal?.removeEventListener('abort', cancel);
    for (const close of closers) void quietly(close);
    ending.abort();
  }
}

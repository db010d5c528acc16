import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { create } from 'tar';
import { onTestFinished } from 'vitest';
import { DavitError } from '../../src/base/error.ts';
import type { Chart } from '../../src/chart/types.ts';
import { ensureCredentials } from '../../src/sandbox/credentials.ts';
import { sandboxFolder } from '../../src/sandbox/folder.ts';
import { sha256 } from '../../src/source/digest.ts';
import { createChartStore } from '../../src/source/store.ts';
import type { ChartStore, ChartStoreOptions } from '../../src/source/types.ts';
import { type Files, inTemporaryFolder, runIsolated, writeFiles } from './helm-oracle.ts';
import { toolPath } from './tools.ts';

/** A folder that lasts as long as the test. */
export function testFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'davit-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A store with `home` as its user's home. It looks at the source again on every load. */
export function testStore(home = testFolder(), options: Partial<ChartStoreOptions> = {}): ChartStore {
  return createChartStore({ freshForMs: 0, ...options, env: { HOME: home, PATH: process.env.PATH, ...options.env } });
}

/** The error of a load that must fail. */
export async function failureOf(load: Promise<unknown>): Promise<DavitError> {
  const outcome = await load.then(
    () => new Error('the load succeeded'),
    (error) => error,
  );
  if (outcome instanceof DavitError) return outcome;
  throw outcome;
}

export async function versionOf(load: Promise<Chart>): Promise<string> {
  return (await load).metadata.version;
}

export async function helmIn(home: string, ...words: string[]): Promise<string> {
  const { output, error } = await runIsolated(await toolPath('helm'), words, home);
  if (error !== undefined) throw new Error(error);
  return output;
}

/** `more` is further text for Chart.yaml. */
export function chartYaml(name: string, version: string, more = ''): string {
  return `apiVersion: v2\nname: ${name}\nversion: ${version}\n${more}`;
}

export function chartArchive(name: string, version: string, files: Files = {}): Promise<Buffer> {
  return inTemporaryFolder(async (folder) => {
    await writeFiles(join(folder, name), { 'Chart.yaml': chartYaml(name, version), ...files });
    return create({ cwd: folder, gzip: true, portable: true }, [name]).concat();
  });
}

interface KeyPair {
  cert: string;
  key: string;
}

let keyPair: Promise<KeyPair> | undefined;

/** Self-signed for 127.0.0.1, so it serves as the authority and as either end of a connection. */
export function testKeyPair(): Promise<KeyPair> {
  keyPair ??= inTemporaryFolder(async (directory) => {
    const folder = sandboxFolder(directory);
    mkdirSync(dirname(folder.key), { recursive: true });
    await ensureCredentials(folder, []);
    return { cert: readFileSync(folder.certificate, 'utf8'), key: readFileSync(folder.key, 'utf8') };
  });
  return keyPair;
}

/** Makes an OpenPGP key in `home`, and gives its public keyring and the flags with which `helm package` signs. */
export async function signingKey(home: string): Promise<{ keyring: Buffer; signFlags: string[] }> {
  const { generateKey } = await import('openpgp');
  const { privateKey, publicKey } = await generateKey({
    type: 'rsa',
    rsaBits: 2048,
    userIDs: { name: 'signer' },
    format: 'binary',
  });
  await writeFiles(home, { 'secring.gpg': Buffer.from(privateKey) });
  return {
    keyring: Buffer.from(publicKey),
    signFlags: ['--sign', '--key', 'signer', '--keyring', join(home, 'secring.gpg')],
  };
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

interface ServerOptions {
  tls?: 'server' | 'mutual';
  /** The header that every request must have. */
  authorization?: string;
  /** Answers the paths that `paths` does not have. */
  otherwise?: Handler;
}

interface TestServer {
  url: string;
  host: string;
  /** By path, without the query. Contents are served with an ETag. */
  paths: Map<string, Buffer | string | Handler>;
  requests: { url: string; headers: IncomingHttpHeaders; response: ServerResponse }[];
  stop(): Promise<void>;
}

/** A server on loopback that lasts as long as the test. */
export async function startServer({ tls, authorization, otherwise }: ServerOptions = {}): Promise<TestServer> {
  const paths: TestServer['paths'] = new Map();
  const requests: TestServer['requests'] = [];
  const answer: Handler = (request, response) => {
    const { url = '', headers } = request;
    requests.push({ url, headers, response });
    if (authorization && headers.authorization !== authorization)
      return response
        .writeHead(401, { 'www-authenticate': 'Basic realm="charts"' })
        .end(`refused ${headers.authorization}`);
    const content = paths.get(url.replace(/\?.*/, '')) ?? otherwise;
    if (content === undefined) return response.writeHead(404).end();
    if (typeof content === 'function') return content(request, response);
    const etag = `"${sha256(content)}"`;
    return headers['if-none-match'] === etag
      ? response.writeHead(304).end()
      : response.setHeader('etag', etag).end(content);
  };
  const pair = tls && (await testKeyPair());
  const server = pair
    ? createTlsServer({ ...pair, ca: pair.cert, requestCert: tls === 'mutual' }, answer)
    : createServer(answer);
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const stop = (): Promise<void> =>
    new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  onTestFinished(stop);
  return { url: `${tls ? 'https' : 'http'}://${host}`, host, paths, requests, stop };
}

export function redirectTo(location: string): Handler {
  return (_, response) => response.writeHead(302, { location }).end();
}

interface TestRepository extends TestServer {
  /** Adds the chart to the index, or replaces it. `entry` overrides what the index says about it. */
  publish(name: string, version: string, more?: { files?: Files; entry?: object }): Promise<Buffer>;
}

export async function startRepository(options?: ServerOptions): Promise<TestRepository> {
  const server = await startServer(options);
  const entries: Record<string, { version: string }[]> = {};
  return {
    ...server,
    async publish(name, version, { files, entry } = {}) {
      const archive = await chartArchive(name, version, files);
      const file = `${name}-${version}.tgz`;
      const listed = { name, version, urls: [file], digest: sha256(archive), ...entry };
      entries[name] = [...(entries[name] ?? []).filter((other) => other.version !== version), listed];
      server.paths.set(`/${file}`, archive).set('/index.yaml', JSON.stringify({ apiVersion: 'v1', entries }));
      return archive;
    },
  };
}

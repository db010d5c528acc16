import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createSecureServer } from 'node:http2';
import { createServer } from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import forge from 'node-forge';
import { onTestFinished } from 'vitest';
import { type ConnectOptions, connect } from '../../src/kube/connect.ts';
import type { Kube } from '../../src/kube/types.ts';

const pair = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
});
export const key = pair.privateKey;
const certificates = new Map<string, string>();

/** A self-signed certificate for `key`, valid for this name and for 127.0.0.1. */
export function certificateFor(name: string): string {
  if (!certificates.has(name)) {
    const certificate = forge.pki.createCertificate();
    certificate.publicKey = forge.pki.publicKeyFromPem(pair.publicKey);
    certificate.validity.notBefore = new Date(Date.now() - 3_600_000);
    certificate.validity.notAfter = new Date(Date.now() + 3_600_000);
    certificate.setSubject([{ name: 'commonName', value: name }]);
    certificate.setIssuer([{ name: 'commonName', value: name }]);
    const altNames = [
      { type: 2, value: name },
      { type: 7, ip: '127.0.0.1' },
    ];
    certificate.setExtensions([{ name: 'subjectAltName', altNames }]);
    certificate.sign(forge.pki.privateKeyFromPem(key), forge.md.sha256.create());
    certificates.set(name, forge.pki.certificateToPem(certificate));
  }
  return certificates.get(name) as string;
}

/** A folder of executable files that lasts until the test ends. */
export function temporaryFolder(files: Record<string, string | Buffer> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), 'davit-kube-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: 0o700 });
  }
  return folder;
}

/** Listens on a free loopback port until the test ends. */
export async function listen(server: Server): Promise<{ port: number; sockets: Socket[] }> {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: (server.address() as AddressInfo).port, sockets };
}

export function kubeconfigOf(cluster: object, user: object = {}): string {
  return JSON.stringify({
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  });
}

interface StubRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingMessage['headers'];
  body: string;
  /** The common name of the client's certificate. */
  client: string | undefined;
  /** How many requests came before it. */
  index: number;
}

interface StubSettings extends Partial<ConnectOptions> {
  cluster?: object;
  user?: object;
  /** Written beside the kubeconfig. */
  files?: Record<string, string>;
}

export function fail(response: ServerResponse, code: number, fields: object = {}, headers = {}): undefined {
  response.writeHead(code, headers).end(JSON.stringify({ kind: 'Status', code, message: 'refused', ...fields }));
}

export const protocols = ['HTTP/2', 'HTTP/1.1'] as const;
type Protocol = (typeof protocols)[number];

/**
 * A scripted TLS server, for what a real API server cannot be made to do. What `answer` returns is sent as JSON;
 * if it returns nothing, the response is its own business.
 */
export async function startStubApi(
  answer: (request: StubRequest, response: ServerResponse) => unknown,
  protocol: Protocol = 'HTTP/2',
) {
  const requests: StubRequest[] = [];
  const cert = certificateFor('api.test');
  const tls = { key, cert, requestCert: true, rejectUnauthorized: false };
  const server: Server =
    protocol === 'HTTP/2'
      ? createSecureServer({ ...tls, maxSessionMemory: 1024, settings: { maxConcurrentStreams: 100 } })
      : createServer(tls);
  const handle = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const [path = '', query] = (incoming.url ?? '').split('?');
    const client = (incoming.socket as TLSSocket).getPeerCertificate().subject?.CN as string | undefined;
    const { method = '', headers } = incoming;
    const body = await text(incoming);
    const request = { method, path, query: new URLSearchParams(query), headers, body, client, index: requests.length };
    requests.push(request);
    const reply = await answer(request, response);
    if (reply !== undefined) response.end(JSON.stringify(reply));
  };
  server.on('request', (incoming, response) => void handle(incoming, response).catch(() => response.destroy()));
  const { port, sockets } = await listen(server);
  const url = `https://127.0.0.1:${port}`;
  return {
    url,
    port,
    server,
    sockets,
    requests,
    async connect({ cluster, user, files, ...options }: StubSettings = {}): Promise<Kube & { folder: string }> {
      const config = kubeconfigOf({ server: url, 'certificate-authority-data': btoa(cert), ...cluster }, user);
      const folder = temporaryFolder({ ...files, config });
      const kube = await connect({ env: { PATH: process.env.PATH }, kubeconfig: join(folder, 'config'), ...options });
      onTestFinished(() => kube.close());
      return Object.assign(kube, { folder });
    },
  };
}

export const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db', namespace: 'shop' } };
export const secretRef = { apiVersion: 'v1', kind: 'Secret', name: 'db', namespace: 'shop' };

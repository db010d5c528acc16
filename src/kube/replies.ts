import { promisify } from 'node:util';
import { DavitError } from '../base/error.ts';
import { hungUp, type Incoming } from './connections.ts';

export function readBody(reply: Incoming): Promise<string> {
  return new Promise((resolve, reject) => {
    if (reply.destroyed) return reject(reply.errored ?? hungUp());
    const chunks: Buffer[] = [];
    reply.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
    reply.on('close', () => reply.readableEnded || reject(hungUp()));
    reply.on('end', () => {
      if (reply.rstCode) return reject(hungUp());
      const bytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      resolve(reply.headers['content-encoding'] === 'gzip' && bytes.length > 0 ? gunzip(bytes) : bytes.toString());
    });
  });
}

async function gunzip(bytes: Buffer): Promise<string> {
  const zlib = await import('node:zlib');
  return (await promisify(zlib.gunzip)(bytes, { chunkSize: 256 * 1024 })).toString();
}

/** The lines of a streamed reply, a batch for each chunk. An unfinished last line is dropped. */
export async function* readLines(reply: Incoming): AsyncGenerator<string[]> {
  let rest = '';
  for await (const chunk of reply.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    yield lines.filter(Boolean);
  }
}

const longInteger = /[:,[] ?-?\d{16,19}[,\]}\s]/;
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** `JSON.parse`, with an int64 past 2^53 as a bigint, so that reading an object and writing it back changes nothing. */
export function parseExactJson(text: string): unknown {
  if (!longInteger.test(text)) return JSON.parse(text);
  const mark = crypto.randomUUID();
  const marked = text.replace(stringOrNumber, (token) => {
    if (!/^-?\d{16,19}$/.test(token) || Number.isSafeInteger(Number(token))) return token;
    return BigInt.asIntN(64, BigInt(token)) === BigInt(token) ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

export function notKubernetes(server: string, action: string): DavitError {
  return new DavitError('bad-reply', `cannot ${action}: ${server} did not answer as a Kubernetes API server does`, {
    hint: "Check the kubeconfig's server address, and whether a login page or a proxy stands in front of it.",
  });
}

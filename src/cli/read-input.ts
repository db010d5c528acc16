import { describeUrlText, parseUrl } from '../source/url.ts';
import { readUserFile } from '../source/user-files.ts';
import type { Invocation } from './command.ts';

const isUrl = (name: string): boolean => /^https?:\/\//i.test(name);

/** The name of an input in messages. */
export function describeInput(name: string): string {
  if (isUrl(name)) return describeUrlText(name);
  return name.trim() === '-' ? 'stdin' : name;
}

export async function download(address: string, { env, signal }: Invocation): Promise<Buffer> {
  const { accessTo } = await import('../source/access.ts');
  const { createConnections } = await import('../source/connections.ts');
  const { bodyOf, createHttpClient, maxBytes } = await import('../source/http.ts');
  const access = accessTo(parseUrl(address, ['https', 'http']), {});
  const get = createHttpClient(createConnections(env, false));
  return bodyOf(await get({ url: access.url, access, maxBytes: maxBytes.document, signal }));
}

/** What a flag such as `-f` names: a file, a URL, or `-` for standard input. */
export async function readInput(name: string, invocation: Invocation): Promise<Buffer> {
  if (isUrl(name)) return download(name, invocation);
  if (name.trim() === '-') return Buffer.concat(await process.stdin.toArray());
  return readUserFile(name, 'the file');
}

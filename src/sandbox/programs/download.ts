import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { chmod, mkdir, rename, rm } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../../base/error.ts';
import { goArchitecture, type Program } from './catalogue.ts';

async function get(url: string, signal: AbortSignal | undefined): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: Error) => {
    throw new Error(`${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

function digestOf(file: string, checksums: string): string | undefined {
  for (const line of checksums.split('\n')) {
    const [, digest, name] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?\s*$/.exec(line) ?? [];
    if (digest && (name === undefined || name === file)) return digest;
  }
  return undefined;
}

/** Puts the makers' Linux release of a program into `prefix/bin`, once its checksum has matched. */
export async function downloadRelease(program: Program, prefix: string, signal?: AbortSignal): Promise<void> {
  const { url, checksumUrl, member } = program.release(goArchitecture);
  const name = posix.basename(url);
  const expected = digestOf(name, await (await get(checksumUrl, signal)).text());
  if (!expected) throw new Error(`${checksumUrl} has no checksum for ${name}`);

  const scratch = join(prefix, 'download');
  await mkdir(scratch, { recursive: true });
  const hash = createHash('sha256');
  const { body } = await get(url, signal);
  await pipeline(
    async function* () {
      for await (const chunk of body ?? []) {
        hash.update(chunk);
        yield chunk;
      }
    },
    createWriteStream(join(scratch, name)),
  );
  const actual = hash.digest('hex');
  if (actual !== expected) throw new Error(`${url} has the checksum ${actual}, but its makers list ${expected}`);

  if (member) {
    const { extract } = await import('tar');
    await extract({ file: join(scratch, name), cwd: scratch, preserveOwner: false }, [member]);
  }
  const target = join(prefix, 'bin', program.executable);
  await mkdir(join(prefix, 'bin'));
  await rename(join(scratch, member ?? name), target);
  await chmod(target, 0o755);
  await rm(scratch, { recursive: true });
}

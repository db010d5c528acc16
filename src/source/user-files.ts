import { readFile } from 'node:fs/promises';
import { DavitError, messageOf } from '../base/error.ts';

/** `what` names the file's role, for the message. */
export async function readUserFile(file: string, what: string): Promise<Buffer> {
  try {
    return await readFile(file);
  } catch (cause) {
    throw new DavitError('unreadable-file', `cannot read ${what} ${file}: ${messageOf(cause).split(',')[0]}`, {
      cause,
    });
  }
}

export async function readUserFileIfPresent(file: string, what: string): Promise<Buffer | undefined> {
  return readUserFile(file, what).catch((error: Error) => {
    if (['ENOENT', 'ENOTDIR'].includes((error.cause as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  });
}

export interface TlsFiles {
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

export async function readTlsFiles(files: TlsFiles): Promise<{ ca?: string; cert?: string; key?: string }> {
  const read = async (file: string | undefined, what: string): Promise<string | undefined> =>
    file ? (await readUserFile(file, what)).toString() : undefined;
  return {
    ca: await read(files.caFile, 'the CA file'),
    cert: await read(files.certFile, 'the certificate file'),
    key: await read(files.keyFile, 'the key file'),
  };
}

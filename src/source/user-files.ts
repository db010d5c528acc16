import { existsSync, readFileSync } from 'node:fs';
import { DavitError, messageOf } from '../base/error.ts';

export interface TlsFiles {
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

/** `what` names the file's role, for the message. */
export function readUserFile(file: string, what: string): Buffer {
  try {
    return readFileSync(file);
  } catch (cause) {
    const reason = messageOf(cause).replace(/^\w+: |, .*/gs, '');
    throw new DavitError('unreadable-file', `cannot read ${what} ${file}: ${reason}`, { cause });
  }
}

/** A file that this user cannot even see, as under another user's home, counts as absent. */
export function readUserFileIfPresent(file: string, what: string): Buffer | undefined {
  return existsSync(file) ? readUserFile(file, what) : undefined;
}

export function readTlsFiles({ caFile, certFile, keyFile }: TlsFiles): { ca?: string; cert?: string; key?: string } {
  const read = (file: string | undefined, what: string): string | undefined =>
    file ? readUserFile(file, what).toString() : undefined;
  return {
    ca: read(caFile, 'the CA file'),
    cert: read(certFile, 'the certificate file'),
    key: read(keyFile, 'the key file'),
  };
}

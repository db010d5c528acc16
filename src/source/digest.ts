import { createHash } from 'node:crypto';
import { DavitError } from '../base/error.ts';

export function sha256(data: Buffer | string): string {
  return createHash('sha256').update(data).digest('hex');
}

export function isDigest(text: string): boolean {
  return /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/.test(text);
}

/** `expected` is `algorithm:hex`, or the bare hex of a SHA-256 as an index has it. */
export function verifyDigest(data: Buffer, expected: string, what: string): void {
  const algorithm = expected.startsWith('sha512:') ? 'sha512' : 'sha256';
  const actual = `${algorithm}:${createHash(algorithm).update(data).digest('hex')}`;
  const wanted = (expected.includes(':') ? expected : `sha256:${expected}`).toLowerCase();
  if (actual === wanted) return;
  throw new DavitError('digest-mismatch', `${what} has the digest ${actual}, not the expected ${wanted}`, {
    hint: 'It was damaged, or changed after it was published. Ask its publisher before you use it.',
  });
}

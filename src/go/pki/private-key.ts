import type { KeyObject } from 'node:crypto';
import { checkTime, spend } from '../budget.ts';
import { nodeCrypto } from '../crypto.ts';
import { childrenAt, derInteger, pem, sequence } from './der.ts';

/** A key takes tens of milliseconds or more, and its time varies too much for steps alone to bound it. */
const STEPS_PER_KEY = 100_000;
const PUBLIC_EXPONENT = 65_537n;

function inverse(value: bigint, modulus: bigint): bigint {
  let [a, b, x, y] = [value % modulus, modulus, 1n, 0n];
  while (b !== 0n) [a, b, x, y] = [b, a % b, y, x - (a / b) * y];
  return (x + modulus) % modulus;
}

function rsaPrime(bits: number): bigint {
  for (;;) {
    checkTime();
    // OpenSSL sets the two top bits, so the product of two has its full length.
    const prime = nodeCrypto().generatePrimeSync(bits, { bigint: true });
    if (prime % PUBLIC_EXPONENT !== 1n) return prime;
  }
}

/** From two random primes, as Go does it. OpenSSL's own routine also seeks auxiliary primes, at over twice the cost. */
export function generateRsaKey(bits: number): KeyObject {
  spend(STEPS_PER_KEY);
  const [p, q] = [rsaPrime(bits / 2), rsaPrime(bits / 2)];
  const d = inverse(PUBLIC_EXPONENT, (p - 1n) * (q - 1n));
  const fields = [0n, p * q, PUBLIC_EXPONENT, d, p, q, d % (p - 1n), d % (q - 1n), inverse(q, p)];
  return nodeCrypto().createPrivateKey({ key: sequence(...fields.map(derInteger)), format: 'der', type: 'pkcs1' });
}

/** The kinds and sizes of Sprig's `genPrivateKey`; undefined for any other kind. */
export function generateKey(kind: string): KeyObject | undefined {
  if (kind === '' || kind === 'rsa') return generateRsaKey(4096);
  spend(kind === 'dsa' ? STEPS_PER_KEY : 5000);
  if (kind === 'dsa')
    return nodeCrypto().generateKeyPairSync('dsa', { modulusLength: 2048, divisorLength: 256 }).privateKey;
  if (kind === 'ecdsa') return nodeCrypto().generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  return kind === 'ed25519' ? nodeCrypto().generateKeyPairSync('ed25519').privateKey : undefined;
}

export function encodeKey(key: KeyObject): string {
  const kind = key.asymmetricKeyType;
  if (kind !== 'dsa') {
    return key.export({ format: 'pem', type: kind === 'rsa' ? 'pkcs1' : kind === 'ec' ? 'sec1' : 'pkcs8' }).toString();
  }
  // Node cannot write DSA's traditional form, but its numbers are all in the two forms that it can write.
  const privateForm = key.export({ format: 'der', type: 'pkcs8' });
  const parameters = childrenAt(privateForm, 0, 1, 1).map(({ encoded }) => encoded);
  const secret = childrenAt(privateForm, 0, 2).map(({ encoded }) => encoded);
  return pem('DSA PRIVATE KEY', sequence(derInteger(0n), ...parameters, publicKeyBits(key), ...secret));
}

export function publicKeyInfo(key: KeyObject): Buffer {
  return nodeCrypto().createPublicKey(key).export({ format: 'der', type: 'spki' });
}

export function publicKeyBits(key: KeyObject): Buffer {
  return childrenAt(publicKeyInfo(key), 0)[1]?.content.subarray(1) ?? Buffer.alloc(0);
}

/** Like Go, it reads only the first PEM block. Errors never quote the text. */
export function decodeKey(text: string): KeyObject {
  spend(10_000);
  const label = /^-----BEGIN (.{0,60})-----/m.exec(text)?.[1] ?? '';
  if (!/^(?:(?:RSA|EC|DSA) )?PRIVATE KEY$/.test(label))
    throw new Error('the text does not start with a PEM private key');
  try {
    return nodeCrypto().createPrivateKey({ key: text, passphrase: '' });
  } catch {
    throw new Error('the private key cannot be read');
  }
}

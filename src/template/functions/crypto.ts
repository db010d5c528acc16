import { decodeBase32, decodeBase64, encodeBase32 } from '../../go/base-encoding.ts';
import { spend } from '../../go/budget.ts';
import { nodeCrypto } from '../../go/crypto.ts';
import { fromBytes, hasRawBytes, toBytes } from '../../go/bytes.ts';
import { fn, type FunctionTable, type GoFunction } from '../../go/function.ts';
import { loadPackage } from '../../go/packages.ts';

/** Hashing a password takes about a tenth of a second, by design. */
const STEPS_PER_PASSWORD = 400_000;

function digest(algorithm: string): GoFunction {
  return fn(['string'], (text) => {
    spend(20);
    return nodeCrypto().hash(algorithm, toBytes(text));
  });
}

function adler32(text: string): string {
  spend(text.length >> 3);
  let [low, high] = [1, 0];
  for (const byte of toBytes(text)) {
    low = (low + byte) % 65_521;
    high = (high + low) % 65_521;
  }
  return String(high * 65_536 + low);
}

/** Sprig's decoders do not fail: they return the error's text. */
function decoder(name: string, decode: (input: Buffer) => Buffer | number): GoFunction {
  return fn(['string'], (text) => {
    const result = decode(toBytes(text));
    return typeof result === 'number' ? `illegal ${name} data at input byte ${result}` : fromBytes(result);
  });
}

export function requireBase64(text: string, what: string): Buffer {
  const result = decodeBase64(toBytes(text));
  if (typeof result === 'number') throw new Error(`${what} is not valid base64`);
  return result;
}

function bcrypt(password: string): string {
  if (toBytes(password).length > 72)
    return 'failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes';
  if (hasRawBytes(password)) throw new Error('a password that is not valid UTF-8 is not supported');
  spend(STEPS_PER_PASSWORD);
  const library = loadPackage('bcryptjs') as typeof import('bcryptjs');
  // Go labels its hashes 2a. Up to 72 bytes, that is the same algorithm as 2b.
  return library.hashSync(password, library.genSaltSync(10).replace('$2b$', '$2a$'));
}

const AES_BLOCK = 16;

function aesKey(password: string): Buffer {
  spend(100);
  return Buffer.concat([toBytes(password)], 32);
}

function encryptAes(password: string, text: string): string {
  if (text === '') return '';
  const vector = nodeCrypto().randomBytes(AES_BLOCK);
  const cipher = nodeCrypto().createCipheriv('aes-256-cbc', aesKey(password), vector);
  return Buffer.concat([vector, cipher.update(toBytes(text)), cipher.final()]).toString('base64');
}

/** Like Sprig, it trusts the last byte for the length of the padding. */
function decryptAes(password: string, encoded: string): string {
  if (encoded === '') return '';
  const data = requireBase64(encoded, 'the encrypted text');
  if (data.length < 2 * AES_BLOCK || data.length % AES_BLOCK > 0) throw new Error('the encrypted text is cut short');
  const decipher = nodeCrypto()
    .createDecipheriv('aes-256-cbc', aesKey(password), data.subarray(0, AES_BLOCK))
    .setAutoPadding(false);
  const padded = Buffer.concat([decipher.update(data.subarray(AES_BLOCK)), decipher.final()]);
  const length = padded.length - (padded.at(-1) as number);
  if (length < 0) throw new Error('the password does not fit the encrypted text');
  return fromBytes(padded.subarray(0, length));
}

// The tables of the Master Password algorithm: the shapes of each type of password, and what each letter stands for.
const PASSWORD_SHAPES: Readonly<Record<string, string>> = {
  maximum: 'anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno',
  long: `CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv
    CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv
    CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno`,
  medium: 'CvcnoCvc CvcCvcno',
  short: 'Cvcn',
  basic: 'aaanaaan aannaaan aaannaaa',
  pin: 'nnnn',
};
const ALPHABETIC = 'AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz';
const SHAPE_CHARACTERS: Readonly<Record<string, string>> = {
  C: 'BCDFGHJKLMNPQRSTVWXYZ',
  v: 'aeiou',
  c: 'bcdfghjklmnpqrstvwxyz',
  a: ALPHABETIC,
  n: '0123456789',
  o: "@&%?,=[]_:-+*$#!'^~;()/.",
  x: `${ALPHABETIC}0123456789!@#$%^&*()`,
};

function derivePassword(counter: number, type: string, password: string, user: string, site: string): string {
  const shapes = Object.hasOwn(PASSWORD_SHAPES, type) ? PASSWORD_SHAPES[type]?.split(/\s+/) : undefined;
  if (!shapes) return `cannot find password template ${type}`;
  spend(2 * STEPS_PER_PASSWORD);
  const uint32 = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const scoped = (name: Buffer): Buffer =>
    Buffer.concat([Buffer.from('com.lyndir.masterpassword'), uint32(name.length), name]);
  const key = nodeCrypto().scryptSync(toBytes(password), scoped(toBytes(user)), 64, {
    N: 32_768,
    r: 8,
    p: 2,
    maxmem: 2 ** 26,
  });
  const seed = nodeCrypto()
    .createHmac('sha256', key)
    .update(scoped(toBytes(site)))
    .update(uint32(counter))
    .digest();
  const choose = (choices: ArrayLike<string>, index: number): string =>
    choices[seed.readUInt8(index) % choices.length] as string;
  return Array.from(choose(shapes, 0), (letter, index) => choose(SHAPE_CHARACTERS[letter] as string, index + 1)).join(
    '',
  );
}

export const cryptoFunctions: FunctionTable = {
  b64enc: fn(['string'], (text) => toBytes(text).toString('base64')),
  b64dec: decoder('base64', decodeBase64),
  b32enc: fn(['string'], (text) => encodeBase32(toBytes(text))),
  b32dec: decoder('base32', decodeBase32),
  sha1sum: digest('sha1'),
  sha256sum: digest('sha256'),
  sha512sum: digest('sha512'),
  adler32sum: fn(['string'], adler32),
  bcrypt: fn(['string'], bcrypt),
  htpasswd: fn(['string', 'string'], (user, password) =>
    user.includes(':') ? `invalid username: ${user}` : `${user}:${bcrypt(password)}`,
  ),
  encryptAES: fn(['string', 'string'], encryptAes),
  decryptAES: fn(['string', 'string'], decryptAes),
  derivePassword: fn(['uint32', 'string', 'string', 'string', 'string'], derivePassword),
};

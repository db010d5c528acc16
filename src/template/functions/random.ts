import { checkTextLength, spend, spendOnCharacters } from '../../go/budget.ts';
import { nodeCrypto } from '../../go/crypto.ts';
import { fn, type FunctionTable, type GoFunction } from '../../go/function.ts';
import { runesOf } from '../../go/unicode.ts';
import { int } from '../../go/value.ts';

const DIGITS = '0123456789';
const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
const PRINTABLE = `${LETTERS}${DIGITS} !"#$%&'()*+,-./:;<=>?@[\\]^_\`{|}~`;

function randomText(alphabet: string): GoFunction {
  return fn(['int'], (count) => {
    const length = Math.max(count, 0);
    checkTextLength(length);
    spendOnCharacters(length);
    const { randomInt } = nodeCrypto();
    return Buffer.from(new Uint8Array(length).map(() => alphabet.charCodeAt(randomInt(alphabet.length)))).toString();
  });
}

export const randomFunctions: FunctionTable = {
  randAlphaNum: randomText(LETTERS + DIGITS),
  randAlpha: randomText(LETTERS),
  randNumeric: randomText(DIGITS),
  randAscii: randomText(PRINTABLE),
  randBytes: fn(['int'], (count) => {
    if (count < 0) throw new Error('negative count');
    checkTextLength(count);
    spend(20);
    return nodeCrypto().randomBytes(count).toString('base64');
  }),
  randInt: fn(['int', 'int'], (least, above) => {
    if (above <= least) throw new Error('the upper bound must be above the lower');
    spend(20);
    // With 128 random bits, the bias of the remainder is too small to matter.
    return int(
      BigInt(least) + (BigInt(`0x${nodeCrypto().randomBytes(16).toString('hex')}`) % (BigInt(above) - BigInt(least))),
    );
  }),
  shuffle: fn(['string'], (text) => {
    const runes = runesOf(text);
    for (let index = runes.length - 1; index > 0; index--) {
      const other = nodeCrypto().randomInt(index + 1);
      [runes[index], runes[other]] = [runes[other] as string, runes[index] as string];
    }
    return runes.join('');
  }),
  uuidv4: fn([], () => nodeCrypto().randomUUID()),
};

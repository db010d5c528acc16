import { quantityPattern } from '../../spec/addon.ts';

const decimalUnits = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const binaryUnits = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const nanosInOne = 10n ** 9n;

/** Divides by `base` for as long as that is exact and there is a larger unit. */
function reduce(amount: bigint, base: bigint, units: readonly string[]): [amount: bigint, steps: number] {
  let steps = 0;
  while (steps < units.length - 1 && amount % base ** BigInt(steps + 1) === 0n) steps++;
  return [amount / base ** BigInt(steps), steps];
}

function readQuantity(quantity: string | number): { nanos: bigint; isBinary: boolean; exponent: string | undefined } {
  const [, whole = '', fraction = '', unit = '', exponent] = quantityPattern.exec(String(quantity)) ?? [];
  const isBinary = unit.endsWith('i');
  const digits = BigInt(whole + fraction) * (isBinary ? 1024n ** BigInt(binaryUnits.indexOf(unit)) : 1n);
  const shift = 3 * decimalUnits.indexOf(isBinary ? '' : unit) + Number(exponent ?? 0) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(shift));
  return { nanos: shift >= 0 ? digits * scale : (digits + scale - 1n) / scale, isBinary, exponent };
}

/** Rounded down. Zero for what is no quantity. */
export function wholeAmountOf(quantity = ''): bigint {
  return readQuantity(quantity).nanos / nanosInOne;
}

/** A valid quantity as Kubernetes writes it: a whole number of the largest unit of its own family. */
export function canonicalQuantity(quantity: string | number): string {
  const { nanos, isBinary, exponent } = readQuantity(quantity);
  if (nanos === 0n) return '0';
  if (isBinary && nanos >= 1024n * nanosInOne && nanos % nanosInOne === 0n) {
    const [amount, steps] = reduce(nanos / nanosInOne, 1024n, binaryUnits);
    return `${amount}${binaryUnits[steps]}`;
  }
  const [amount, steps] = reduce(nanos, 1000n, decimalUnits);
  return exponent === undefined || steps === 3 ? `${amount}${decimalUnits[steps]}` : `${amount}e${3 * steps - 9}`;
}

import { spend } from './budget.ts';

/** An exact decimal number, `units` times ten to the `exponent`, as Sprig's `addf` and its relatives use. */
export interface Decimal {
  units: bigint;
  exponent: number;
}

const QUOTIENT_PLACES = 16;

/** The shortest decimal that reads back as the float, so 0.1 is one tenth. */
export function decimalOf(value: number): Decimal {
  if (!Number.isFinite(value)) throw new Error('cannot calculate with NaN or an infinity');
  const [mantissa = '', exponent] = value.toExponential().split('e');
  const [whole = '', fraction = ''] = mantissa.split('.');
  return { units: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

export function floatOf({ units, exponent }: Decimal): number {
  return Number(`${units}e${exponent}`);
}

function shifted(units: bigint, places: number): bigint {
  spend(10 + places);
  return units * 10n ** BigInt(places);
}

export function add(a: Decimal, b: Decimal): Decimal {
  const exponent = Math.min(a.exponent, b.exponent);
  return { units: shifted(a.units, a.exponent - exponent) + shifted(b.units, b.exponent - exponent), exponent };
}

export function subtract(a: Decimal, b: Decimal): Decimal {
  return add(a, { units: -b.units, exponent: b.exponent });
}

export function multiply(a: Decimal, b: Decimal): Decimal {
  spend(a.units.toString(16).length);
  return { units: a.units * b.units, exponent: a.exponent + b.exponent };
}

/** Rounded to 16 places, halves away from zero. */
export function divide(a: Decimal, b: Decimal): Decimal {
  if (b.units === 0n) throw new Error('division by zero');
  spend(a.units.toString(16).length);
  const places = a.exponent - b.exponent + QUOTIENT_PLACES;
  const doubled = shifted(2n * a.units, Math.max(places, 0)) / shifted(b.units, Math.max(-places, 0));
  return { units: doubled / 2n + (doubled % 2n), exponent: -QUOTIENT_PLACES };
}

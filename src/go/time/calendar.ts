import { SECOND } from './duration.ts';
import type { Zone } from './zone.ts';

/** A moment, in nanoseconds since 1970, and the zone to show it in. */
export interface Moment {
  readonly nanos: bigint;
  readonly zone: Zone;
}

/** What a clock and a calendar show. Months and days count from 1; a part out of range carries over. */
export interface Reading {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
}

export interface FullReading extends Reading {
  /** Sunday is 0. */
  weekday: number;
  yearDay: number;
  offset: number;
}

export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const DAY = 86_400;
/** The calendar repeats every 400 years, which carries Date's arithmetic to any year. */
const CYCLE = 146_097 * DAY;

export function floorDivide(value: bigint, divisor: bigint): bigint {
  return value / divisor - (value % divisor < 0n ? 1n : 0n);
}

export function unixSeconds(nanos: bigint): bigint {
  return floorDivide(nanos, SECOND);
}

export function readMoment({ nanos, zone }: Moment): FullReading {
  const seconds = unixSeconds(nanos);
  const offset = zone.offsetAt(Number(seconds));
  const local = seconds + BigInt(offset);
  const cycles = floorDivide(local, BigInt(CYCLE));
  const date = new Date(Number(local - cycles * BigInt(CYCLE)) * 1000);
  return {
    year: date.getUTCFullYear() + 400 * Number(cycles),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(nanos - seconds * SECOND),
    weekday: date.getUTCDay(),
    yearDay: Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear())) / 1000 / DAY) + 1,
    offset,
  };
}

/** Go's `time.Date`. */
export function momentOf({ year, month, day, hour, minute, second, nanosecond }: Reading, zone: Zone): Moment {
  const cycles = Math.floor(year / 400) - 5;
  const local = Date.UTC(year - 400 * cycles, month - 1, day, hour, minute, second) / 1000 + cycles * CYCLE;
  if (!Number.isSafeInteger(local)) throw new Error('the date is out of range');
  const offset = zone.offsetAt(local - zone.offsetAt(local));
  return { nanos: BigInt(local - offset) * SECOND + BigInt(nanosecond), zone };
}

import { parseNanoseconds } from '../../base/duration.ts';
import { spendOnCharacters } from '../budget.ts';
import { fn } from '../function.ts';
import { clampToInt64 } from '../strconv.ts';
import { Integer, type IntegerType } from '../value.ts';

// A duration is a count of nanoseconds.
export const MICROSECOND = 1000n;
export const MILLISECOND = 1000n * MICROSECOND;
export const SECOND = 1000n * MILLISECOND;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

/** Go's `time.ParseDuration`; undefined if it refuses the text. */
export function parseDuration(text: string): bigint | undefined {
  spendOnCharacters(text.length);
  return parseNanoseconds(text);
}

function inUnit(size: bigint, unit: bigint): string {
  const fraction = String((size % unit) + unit)
    .slice(1)
    .replace(/0+$/, '');
  return `${size / unit}${fraction && '.'}${fraction}`;
}

export function formatDuration(duration: bigint): string {
  if (duration < 0n) return `-${formatDuration(-duration)}`;
  if (duration === 0n) return '0s';
  if (duration < MICROSECOND) return `${duration}ns`;
  if (duration < MILLISECOND) return `${inUnit(duration, MICROSECOND)}\u00b5s`;
  if (duration < SECOND) return `${inUnit(duration, MILLISECOND)}ms`;
  const hours = duration >= HOUR ? `${duration / HOUR}h` : '';
  const minutes = duration >= MINUTE ? `${(duration / MINUTE) % 60n}m` : '';
  return `${hours}${minutes}${inUnit(duration % MINUTE, SECOND)}s`;
}

/** To the nearest multiple, halves away from zero. */
export function roundDuration(duration: bigint, multiple: bigint): bigint {
  if (multiple <= 0n) return duration;
  const rest = duration % multiple;
  const away = duration < 0n ? -multiple : multiple;
  return clampToInt64(duration - rest + ((rest < 0n ? -rest : rest) * 2n < multiple ? 0n : away));
}

function getter(read: (duration: bigint) => Integer | bigint | number | string): ReturnType<typeof fn> {
  return fn([], function (this: Integer) {
    return read(this.value);
  });
}

function fractional(unit: bigint): ReturnType<typeof fn> {
  return getter((duration) => Number(duration / unit) + Number(duration % unit) / Number(unit));
}

const DURATION: IntegerType = {
  name: 'time.Duration',
  kind: 'int64',
  methods: {
    String: getter(formatDuration),
    Hours: fractional(HOUR),
    Minutes: fractional(MINUTE),
    Seconds: fractional(SECOND),
    Milliseconds: getter((duration) => duration / MILLISECOND),
    Microseconds: getter((duration) => duration / MICROSECOND),
    Nanoseconds: getter((duration) => duration),
    Abs: getter((duration) => durationValue(duration < 0n ? -duration : duration)),
    Round: fn(['time.Duration'], function (this: Integer, multiple) {
      return durationValue(roundDuration(this.value, multiple));
    }),
    Truncate: fn(['time.Duration'], function (this: Integer, multiple) {
      return durationValue(multiple <= 0n ? this.value : this.value - (this.value % multiple));
    }),
  },
};

export function durationValue(duration: bigint): Integer {
  return new Integer(DURATION, clampToInt64(duration));
}

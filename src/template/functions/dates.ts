import { fn, type FunctionTable } from '../../go/function.ts';
import { clampToInt64, parseDigits } from '../../go/strconv.ts';
import { unixSeconds } from '../../go/time/calendar.ts';
import {
  formatDuration,
  HOUR,
  MILLISECOND,
  MINUTE,
  parseDuration,
  roundDuration,
  SECOND,
} from '../../go/time/duration.ts';
import { formatMoment } from '../../go/time/layout.ts';
import { parseMoment } from '../../go/time/parse.ts';
import { Time, ZERO_MOMENT } from '../../go/time/time.ts';
import { loadZone, LOCAL, UTC } from '../../go/time/zone.ts';
import { INT, Integer, type Value } from '../../go/value.ts';
import type { Runtime } from '../runtime.ts';

const DAY_LAYOUT = '2006-01-02';

function now({ host }: Runtime): bigint {
  return BigInt(host.now?.getTime() ?? Date.now()) * MILLISECOND;
}

/** A time, or an int or int64 of Unix seconds. Anything else, a float64 from values included, means now. */
function nanosOf(value: Value, runtime: Runtime): bigint {
  if (value instanceof Time) return value.nanos;
  if (value instanceof Integer && value.type === INT) return value.value * SECOND;
  return typeof value === 'bigint' ? value * SECOND : now(runtime);
}

function format(runtime: Runtime, layout: string, date: Value, zone: string): string {
  return formatMoment({ nanos: nanosOf(date, runtime), zone: loadZone(zone) ?? UTC }, layout);
}

function age(date: Value, runtime: Runtime): bigint {
  return clampToInt64(now(runtime) - nanosOf(date, runtime));
}

const ROUND_UNITS: [name: string, size: bigint][] = [
  ['y', 365n * 24n * HOUR],
  ['mo', 30n * 24n * HOUR],
  ['d', 24n * HOUR],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
];

function durationRound(this: Runtime, value: Value): string {
  const read = typeof value === 'string' ? parseDuration(value) : value instanceof Time ? age(value, this) : value;
  const size = typeof read !== 'bigint' ? 0n : read < 0n ? -read : read;
  const unit = ROUND_UNITS.find(([, unitSize]) => size > unitSize);
  return unit ? `${size / unit[1]}${unit[0]}` : '0s';
}

const dateInZone = fn(['string', 'any', 'string'], function (this: Runtime, layout, date, zone) {
  return format(this, layout, date, zone);
});
const dateModify = fn(['string', 'time.Time'], (change, time) => (time as Time).plus(parseDuration(change) ?? 0n));
const mustDateModify = fn(['string', 'time.Time'], (change, time) => {
  const duration = parseDuration(change);
  if (duration === undefined) throw new Error('invalid duration; write it like "-1.5h" or "2h45m"');
  return (time as Time).plus(duration);
});

export const dateFunctions: FunctionTable = {
  now: fn([], function (this: Runtime) {
    return new Time({ nanos: now(this), zone: LOCAL });
  }),
  date: fn(['string', 'any'], function (this: Runtime, layout, date) {
    return format(this, layout, date, 'Local');
  }),
  dateInZone,
  date_in_zone: dateInZone,
  htmlDate: fn(['any'], function (this: Runtime, date) {
    return format(this, DAY_LAYOUT, date, 'Local');
  }),
  htmlDateInZone: fn(['any', 'string'], function (this: Runtime, date, zone) {
    return format(this, DAY_LAYOUT, date, zone);
  }),
  dateModify,
  date_modify: dateModify,
  mustDateModify,
  must_date_modify: mustDateModify,
  toDate: fn(['string', 'string'], (layout, text) => new Time(parseMoment(layout, text, LOCAL) ?? ZERO_MOMENT)),
  mustToDate: fn(['string', 'string'], (layout, text) => {
    const moment = parseMoment(layout, text, LOCAL);
    if (!moment) throw new Error('the text does not fit the layout');
    return new Time(moment);
  }),
  unixEpoch: fn(['time.Time'], (time) => String(unixSeconds((time as Time).nanos))),
  ago: fn(['any'], function (this: Runtime, date) {
    return formatDuration(roundDuration(age(date, this), SECOND));
  }),
  duration: fn(['any'], (value) => {
    const seconds = typeof value === 'string' ? parseDigits(value, 10) : value;
    return formatDuration(typeof seconds === 'bigint' ? BigInt.asIntN(64, clampToInt64(seconds) * SECOND) : 0n);
  }),
  durationRound: fn(['any'], durationRound),
};

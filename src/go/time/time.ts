import { allocate, COST } from '../budget.ts';
import { fn, type GoFunction } from '../function.ts';
import { EncodingError } from '../text-sink.ts';
import { int, Integer, type IntegerType, Struct, type StructType, type Value } from '../value.ts';
import { floorDivide, type FullReading, type Moment, momentOf, MONTHS, readMoment, WEEKDAYS } from './calendar.ts';
import { durationValue, MICROSECOND, MILLISECOND, SECOND } from './duration.ts';
import { formatMoment } from './layout.ts';
import { LOCAL, UTC, type Zone } from './zone.ts';

/** Go's `time.Time`. */
export class Time extends Struct implements Moment {
  readonly nanos: bigint;
  readonly zone: Zone;

  constructor({ nanos, zone }: Moment) {
    allocate(COST.collection);
    super(TIME, { nanos, zone: zone.name });
    this.nanos = nanos;
    this.zone = zone;
  }

  plus(duration: bigint): Time {
    return new Time({ nanos: this.nanos + duration, zone: this.zone });
  }
}

/** The first moment of the year 1. */
export const ZERO_MOMENT: Moment = { nanos: -62_135_596_800n * SECOND, zone: UTC };

function getter(read: (time: Time) => Value): GoFunction {
  return fn([], function (this: Time) {
    return read(this);
  });
}

function part(name: keyof FullReading): GoFunction {
  return getter((time) => int(readMoment(time)[name]));
}

function since1970(unit: bigint): GoFunction {
  return getter((time) => BigInt.asIntN(64, floorDivide(time.nanos, unit)));
}

function comparison(read: (difference: bigint) => Value): GoFunction {
  return fn(['time.Time'], function (this: Time, other) {
    return read(this.nanos - (other as Time).nanos);
  });
}

function rounding(roundsUp: (rest: bigint, multiple: bigint) => boolean): GoFunction {
  return fn(['time.Duration'], function (this: Time, multiple) {
    if (multiple <= 0n) return this;
    const age = this.nanos - ZERO_MOMENT.nanos;
    const rest = age - floorDivide(age, multiple) * multiple;
    return this.plus(roundsUp(rest, multiple) ? multiple - rest : -rest);
  });
}

function namedInteger(name: string, names: string[], first: number): IntegerType {
  const spell = fn([], function (this: Integer) {
    return names[Number(this.value) - first] ?? `%!${name}(${BigInt.asUintN(64, this.value)})`;
  });
  return { name: `time.${name}`, kind: 'int', methods: { String: spell } };
}

const MONTH = namedInteger('Month', MONTHS, 1);
const WEEKDAY = namedInteger('Weekday', WEEKDAYS, 0);

const TIME: StructType = {
  name: 'time.Time',
  fields: [],
  marshalText: (time) => {
    const text = formatMoment(time as Time, '2006-01-02T15:04:05.999999999Z07:00');
    if (!/^\d{4}-/.test(text)) throw new EncodingError('year outside of range [0,9999]');
    return text;
  },
  methods: {
    String: getter((time) => formatMoment(time, '2006-01-02 15:04:05.999999999 -0700 MST')),
    Format: fn(['string'], function (this: Time, layout) {
      return formatMoment(this, layout);
    }),
    Year: part('year'),
    Month: getter((time) => new Integer(MONTH, BigInt(readMoment(time).month))),
    Day: part('day'),
    Weekday: getter((time) => new Integer(WEEKDAY, BigInt(readMoment(time).weekday))),
    YearDay: part('yearDay'),
    Hour: part('hour'),
    Minute: part('minute'),
    Second: part('second'),
    Nanosecond: part('nanosecond'),
    Unix: since1970(SECOND),
    UnixMilli: since1970(MILLISECOND),
    UnixMicro: since1970(MICROSECOND),
    UnixNano: since1970(1n),
    UTC: getter(({ nanos }) => new Time({ nanos, zone: UTC })),
    Local: getter(({ nanos }) => new Time({ nanos, zone: LOCAL })),
    IsZero: getter(({ nanos }) => nanos === ZERO_MOMENT.nanos),
    Before: comparison((difference) => difference < 0n),
    After: comparison((difference) => difference > 0n),
    Equal: comparison((difference) => difference === 0n),
    Compare: comparison((difference) => int(Math.sign(Number(difference)))),
    Sub: comparison(durationValue),
    Add: fn(['time.Duration'], function (this: Time, duration) {
      return this.plus(duration);
    }),
    AddDate: fn(['int', 'int', 'int'], function (this: Time, years, months, days) {
      const { year, month, day, ...clock } = readMoment(this);
      return new Time(momentOf({ ...clock, year: year + years, month: month + months, day: day + days }, this.zone));
    }),
    Truncate: rounding(() => false),
    Round: rounding((rest, multiple) => rest * 2n >= multiple),
  },
};

import { type Moment, momentOf, MONTHS, type Reading, readMoment, unixSeconds, WEEKDAYS } from './calendar.ts';
import { splitLayout } from './layout.ts';
import { fixedZone, UTC, type Zone } from './zone.ts';

/** Go's `time.ParseInLocation`; undefined if the text does not fit the layout. */
export function parseMoment(layout: string, text: string, zone: Zone): Moment | undefined {
  const parts = splitLayout(layout);
  const reader = new TimeReader(text);
  const fits = parts.every((part, index) =>
    index % 2 === 0 ? reader.literal(part) : reader.element(part, parts[index + 2]),
  );
  return fits ? reader.finish(zone) : undefined;
}

type Part = keyof Reading | 'yearDay';

/** For each numeric element: what it sets, how it is written, and its range. */
const NUMBERS: Readonly<Record<string, [part: Part, shape: RegExp, least: number, most: number]>> = {
  2006: ['year', /^\d{4}/, 0, 9999],
  1: ['month', /^\d\d?/, 1, 12],
  '01': ['month', /^\d\d/, 1, 12],
  2: ['day', /^\d\d?/, 0, 99],
  _2: ['day', /^ ?\d\d?/, 0, 99],
  '02': ['day', /^\d\d/, 0, 99],
  __2: ['yearDay', /^ {0,2}\d{1,3}/, 0, 999],
  '002': ['yearDay', /^\d{3}/, 0, 999],
  15: ['hour', /^\d\d?/, 0, 23],
  3: ['hour', /^\d\d?/, 0, 12],
  '03': ['hour', /^\d\d/, 0, 12],
  4: ['minute', /^\d\d?/, 0, 59],
  '04': ['minute', /^\d\d/, 0, 59],
  5: ['second', /^\d\d?/, 0, 59],
  '05': ['second', /^\d\d/, 0, 59],
};

const ABBREVIATION =
  /^(?:ChST|MeST|GMT(?:[+-]0*(?:2[0-3]|1?\d)(?!\d))?|[+-]0*(?:2[0-3]|1?\d)(?!\d)|(?:[A-Z]{3,4}T|WITA|[A-Z]{3})(?![A-Z]))/;

class TimeReader {
  #rest: string;
  readonly #parts: Partial<Record<Part, number>> = {};
  #half: string | undefined;
  #isUtc = false;
  #offset: number | undefined;
  #abbreviation = '';

  constructor(text: string) {
    this.#rest = text;
  }

  #take(shape: RegExp): string | undefined {
    const found = shape.exec(this.#rest)?.[0];
    this.#rest = this.#rest.slice(found?.length);
    return found;
  }

  /** A run of spaces matches any run of spaces, and also the end of the text. */
  literal(text: string): boolean {
    return text.split(/( +)/).every((piece) => {
      if (piece.startsWith(' ')) return this.#take(/^(?: +|$)/) !== undefined;
      const matches = this.#rest.startsWith(piece);
      this.#rest = this.#rest.slice(piece.length);
      return matches;
    });
  }

  element(element: string, nextElement = ''): boolean {
    const number = NUMBERS[element];
    if (number) {
      const [part, shape, least, most] = number;
      const value = Number(this.#take(shape));
      this.#parts[part] = value;
      // Seconds may bring a fraction that the layout does not mention.
      if (part === 'second' && !/^[.,]/.test(nextElement)) this.#fraction(/^[.,]\d+/);
      return value >= least && value <= most;
    }
    switch (element) {
      case '06': {
        const year = Number(this.#take(/^[\d+-]\d/));
        this.#parts.year = year + (year >= 69 ? 1900 : 2000);
        return !Number.isNaN(year);
      }
      case 'January':
      case 'Jan':
        this.#parts.month = this.#name(MONTHS, element) + 1;
        return this.#parts.month > 0;
      case 'Monday':
      case 'Mon':
        return this.#name(WEEKDAYS, element) >= 0;
      case 'PM':
      case 'pm':
        this.#half = this.#take(element === 'PM' ? /^[AP]M/ : /^[ap]m/)?.toUpperCase();
        return this.#half !== undefined;
      case 'MST':
        if (this.#take(/^UTC/)) return (this.#isUtc = true);
        this.#abbreviation = this.#take(ABBREVIATION) ?? '';
        return this.#abbreviation !== '';
      default:
        if (!/^[.,]/.test(element)) return this.#zoneOffset(element);
        if (element.endsWith('0')) return this.#fraction(new RegExp(`^[.,]\\d{${element.length - 1}}`));
        this.#fraction(/^[.,]\d+/);
        return true;
    }
  }

  #name(names: string[], element: string): number {
    const spellings = names.map((name) => (element.length === 3 ? name.slice(0, 3) : name).toLowerCase());
    return spellings.indexOf(this.#take(new RegExp(`^(?:${spellings.join('|')})`, 'i'))?.toLowerCase() ?? '');
  }

  #fraction(shape: RegExp): boolean {
    const found = this.#take(shape);
    if (found) this.#parts.nanosecond = Number(found.slice(1, 10).padEnd(9, '0'));
    return found !== undefined;
  }

  #zoneOffset(element: string): boolean {
    if (element.startsWith('Z') && this.#take(/^Z/)) return (this.#isUtc = true);
    const found = this.#take(new RegExp(`^[+-]${element.slice(1).replace(/\d/g, '\\d')}`));
    if (found === undefined) return false;
    const [hours = 0, minutes = 0, seconds = 0] = found.match(/\d\d/g)?.map(Number) ?? [];
    this.#offset = (found.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds) || 0;
    return hours <= 24 && minutes <= 60 && seconds <= 60;
  }

  finish(home: Zone): Moment | undefined {
    const reading = this.#rest === '' ? this.#reading() : undefined;
    if (!reading) return undefined;
    if (this.#isUtc) return momentOf(reading, UTC);
    const name = this.#abbreviation;
    const isNamed = ({ nanos }: Moment): boolean => !name || home.abbreviationAt(Number(unixSeconds(nanos))) === name;
    if (this.#offset !== undefined) {
      const moment = momentOf(reading, fixedZone(name, this.#offset));
      const atHome = { nanos: moment.nanos, zone: home };
      return readMoment(atHome).offset === this.#offset && isNamed(atHome) ? atHome : moment;
    }
    const atHome = momentOf(reading, home);
    if (isNamed(atHome)) return atHome;
    // Go takes a clock with an abbreviation that it does not know to show UTC.
    const offset = name.startsWith('GMT') ? Number(name.slice(3)) * 3600 : 0;
    return { nanos: momentOf(reading, UTC).nanos, zone: fixedZone(name, offset) };
  }

  #reading(): Reading | undefined {
    const { year = 0, month, day, yearDay, hour = 0, minute = 0, second = 0, nanosecond = 0 } = this.#parts;
    const clock = { hour: this.#half === 'PM' && hour < 12 ? hour + 12 : hour, minute, second, nanosecond };
    if (this.#half === 'AM' && hour === 12) clock.hour = 0;
    const date = yearDay === undefined ? { year, month: month ?? 1, day: day ?? 1 } : { year, month: 1, day: yearDay };
    const actual = readMoment(momentOf({ ...date, ...clock }, UTC));
    const exists = actual.year === year && (yearDay !== undefined || actual.day === date.day);
    return exists && actual.month === (month ?? actual.month) && actual.day === (day ?? actual.day)
      ? actual
      : undefined;
  }
}

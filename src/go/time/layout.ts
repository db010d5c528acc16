import { spendOnCharacters } from '../budget.ts';
import { type FullReading, type Moment, MONTHS, readMoment, unixSeconds, WEEKDAYS } from './calendar.ts';

// A layout is the reference time, Mon Jan 2 15:04:05 MST 2006, written the way the result should look.
const ELEMENT =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|002|0[1-6]|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/;

/** Literal text at the even indexes, and elements of the reference time between them. */
export function splitLayout(layout: string): string[] {
  spendOnCharacters(5 + layout.length);
  return layout.split(ELEMENT);
}

export function formatMoment(moment: Moment, layout: string): string {
  const reading = readMoment(moment);
  return splitLayout(layout)
    .map((part, index) => (index % 2 === 0 ? part : formatElement(part, reading, moment)))
    .join('');
}

function digits(value: number, width: number, filler = '0'): string {
  return (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(width, filler);
}

function formatElement(element: string, reading: FullReading, moment: Moment): string {
  const { year, month, day, hour, yearDay, offset } = reading;
  switch (element) {
    case '2006':
      return digits(year, 4);
    case '06':
      return digits(Math.max(year, 0) % 100, 2);
    case 'January':
    case 'Jan':
      return (MONTHS[month - 1] as string).slice(0, element === 'Jan' ? 3 : undefined);
    case 'Monday':
    case 'Mon':
      return (WEEKDAYS[reading.weekday] as string).slice(0, element === 'Mon' ? 3 : undefined);
    case '1':
    case '01':
      return digits(month, element.length);
    case '2':
    case '02':
    case '_2':
      return digits(day, element.length, element === '_2' ? ' ' : '0');
    case '002':
    case '__2':
      return digits(yearDay, 3, element === '__2' ? ' ' : '0');
    case '15':
      return digits(hour, 2);
    case '3':
    case '03':
      return digits(hour % 12 || 12, element.length);
    case '4':
    case '04':
      return digits(reading.minute, element.length);
    case '5':
    case '05':
      return digits(reading.second, element.length);
    case 'PM':
      return hour < 12 ? 'AM' : 'PM';
    case 'pm':
      return hour < 12 ? 'am' : 'pm';
    case 'MST':
      return moment.zone.abbreviationAt(Number(unixSeconds(moment.nanos))) || formatOffset('-0700', offset);
    default:
      return /^[.,]/.test(element) ? formatFraction(element, reading.nanosecond) : formatOffset(element, offset);
  }
}

function formatFraction(element: string, nanosecond: number): string {
  const fraction = element.charAt(0) + digits(nanosecond, 9).slice(0, element.length - 1);
  return element.endsWith('9') ? fraction.replace(/[.,]?0*$/, '') : fraction;
}

function formatOffset(element: string, offset: number): string {
  if (offset === 0 && element.startsWith('Z')) return 'Z';
  const size = Math.abs(offset);
  const parts = [size / 3600, (size / 60) % 60, size % 60].map((part) => digits(Math.floor(part), 2));
  return (offset <= -60 ? '-' : '+') + element.slice(1).replace(/\d\d/g, () => parts.shift() as string);
}

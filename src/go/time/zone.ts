import { spend } from '../budget.ts';

/** Both functions take Unix seconds. */
export interface Zone {
  readonly name: string;
  /** Seconds east of UTC. */
  offsetAt(seconds: number): number;
  abbreviationAt(seconds: number): string;
}

export function fixedZone(name: string, offset: number): Zone {
  return { name, offsetAt: () => offset, abbreviationAt: () => name };
}

export const UTC = fixedZone('UTC', 0);

/** Date and Intl stop here. */
const LATEST_SECONDS = 8.64e12;

function dateAt(seconds: number): Date {
  return new Date(Math.max(Math.min(seconds, LATEST_SECONDS), -LATEST_SECONDS) * 1000);
}

// Go reads abbreviations from the tz database, which Node does not expose. These follow from Intl's English names.
const ABBREVIATIONS: Readonly<Record<string, string>> = {
  'Coordinated Universal': 'UTC',
  'Greenwich Mean': 'GMT',
  'British Summer': 'BST',
  'Western European Standard': 'WET',
  'Western European Summer': 'WEST',
  'Central European Standard': 'CET',
  'Central European Summer': 'CEST',
  'Eastern European Standard': 'EET',
  'Eastern European Summer': 'EEST',
  'Moscow Standard': 'MSK',
  'Alaska Standard': 'AKST',
  'Alaska Daylight': 'AKDT',
  'Hawaii-Aleutian Standard': 'HST',
  'Hong Kong Standard': 'HKT',
  'Taipei Standard': 'CST',
  'Singapore Standard': '+08',
  'Gulf Standard': '+04',
  'Bras\u00edlia Standard': '-03',
  'Brasilia Standard': '-03',
};
const NAMED_BY_INITIALS =
  /^(?:Eastern|Central|Mountain|Pacific|Atlantic|Newfoundland|Japan|Korean|China|India|Israel|South Africa|New Zealand|Australian (?:Eastern|Central|Western)) (?:Standard|Daylight)$/;

const UNLIKE_THEIR_NAMES = /^Antarctica|Colombo|Minsk/;

function zoneNameAt(timeZone: string | undefined, timeZoneName: 'long' | 'longOffset', seconds: number): string {
  spend(2000);
  const parts = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName }).formatToParts(dateAt(seconds));
  return parts.find((part) => part.type === 'timeZoneName')?.value ?? '';
}

function abbreviationIn(timeZone: string | undefined, seconds: number): string | undefined {
  const name = UNLIKE_THEIR_NAMES.test(timeZone ?? '')
    ? ''
    : zoneNameAt(timeZone, 'long', seconds).replace(/ Time$/, '');
  if (NAMED_BY_INITIALS.test(name)) return `${name.replace(/[^A-Z]/g, '')}T`;
  if (Object.hasOwn(ABBREVIATIONS, name)) return ABBREVIATIONS[name] as string;
  return undefined;
}

function supported(abbreviation: string | undefined): string {
  if (abbreviation !== undefined) return abbreviation;
  throw new Error('the abbreviation of this time zone is not supported; use a layout with -0700 instead of MST');
}

/** By the end of a date's text, which names the offset and the zone. Intl is slow, and loading it slower still. */
const localAbbreviations = new Map<string, string | undefined>([['GMT+0000 (Coordinated Universal Time)', 'UTC']]);

/** Undefined if it cannot be told. */
export function localAbbreviationAt(seconds: number): string | undefined {
  const text = dateAt(seconds).toString();
  const zone = text.slice(text.indexOf('GMT'));
  if (!localAbbreviations.has(zone)) localAbbreviations.set(zone, abbreviationIn(undefined, seconds));
  return localAbbreviations.get(zone);
}

/** The zone of this process. */
export const LOCAL: Zone = {
  name: 'Local',
  offsetAt: (seconds) => Math.round(-dateAt(seconds).getTimezoneOffset() * 60) || 0,
  abbreviationAt: (seconds) => supported(localAbbreviationAt(seconds)),
};

/** Go's `time.LoadLocation`; undefined for an unknown name. */
export function loadZone(name: string): Zone | undefined {
  if (name === '' || name === 'UTC') return UTC;
  if (name === 'Local') return LOCAL;
  if (name === 'GMT') return fixedZone(name, 0);
  if (!isZoneName(name)) return undefined;
  return {
    name,
    offsetAt: (seconds) => {
      const text = zoneNameAt(name, 'longOffset', seconds);
      const [hours = 0, minutes = 0, rest = 0] = text.match(/\d+/g)?.map(Number) ?? [];
      return (text.includes('+') ? 1 : -1) * (hours * 3600 + minutes * 60 + rest) || 0;
    },
    abbreviationAt: (seconds) => supported(abbreviationIn(name, seconds)),
  };
}

const SHORT_NAMES = /^(?:CET|EET|MET|WET|EST|MST|HST|PRC|ROC|ROK|UCT)$/;

/** Intl ignores case, and knows three-letter names such as PST that the tz database lacks. */
function isZoneName(name: string): boolean {
  if (!/^[A-Z]/.test(name) || /\/[a-z]/.test(name) || (name.length === 3 && !SHORT_NAMES.test(name))) return false;
  spend(2000);
  try {
    const { timeZone } = new Intl.DateTimeFormat('en-US', { timeZone: name }).resolvedOptions();
    return timeZone === name || timeZone.toLowerCase() !== name.toLowerCase();
  } catch (error) {
    if (error instanceof RangeError && error.message.includes('time zone')) return false;
    throw error;
  }
}

import type { Moment } from '../../go/time/calendar.ts';
import { formatMoment } from '../../go/time/layout.ts';
import { parseMoment } from '../../go/time/parse.ts';
import { LOCAL, localAbbreviationAt, type Zone } from '../../go/time/zone.ts';

/** Go's layouts, for the places where Helm prints a time. */
export const layouts = {
  json: '2006-01-02T15:04:05.999999999Z07:00',
  seconds: '2006-01-02T15:04:05Z07:00',
  table: 'Mon Jan _2 15:04:05 2006',
  list: '2006-01-02 15:04:05.999999999 -0700 MST',
};

/** A zone whose abbreviation is unknown is shown by its offset, as Go shows one that has none. */
const shownZone: Zone = { ...LOCAL, abbreviationAt: (seconds) => localAbbreviationAt(seconds) ?? '' };

/** Helm writes a time that it lacks as empty text, or as the first moment of the year 1. */
export function momentOf(stored: string | undefined): Moment | undefined {
  return stored && !stored.startsWith('0001-') ? parseMoment(layouts.json, stored, shownZone) : undefined;
}

export function formatTime(stored: string | undefined, layout: string): string | undefined {
  const moment = momentOf(stored);
  return moment && formatMoment(moment, layout);
}

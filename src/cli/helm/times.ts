import type { Moment } from '../../go/calendar.ts';
import { formatMoment } from '../../go/time-layout.ts';
import { parseMoment } from '../../go/time-parse.ts';
import { LOCAL } from '../../go/time-zone.ts';

/** Go's layouts, for the places where Helm prints a time. */
export const layouts = {
  json: '2006-01-02T15:04:05.999999999Z07:00',
  seconds: '2006-01-02T15:04:05Z07:00',
  table: 'Mon Jan _2 15:04:05 2006',
  list: '2006-01-02 15:04:05.999999999 -0700 MST',
};

/** Helm writes a time that it lacks as empty text, or as the first moment of the year 1. */
export function momentOf(stored: string | undefined): Moment | undefined {
  return stored && !stored.startsWith('0001-') ? parseMoment(layouts.json, stored, LOCAL) : undefined;
}

export function formatTime(stored: string | undefined, layout: string): string | undefined {
  const moment = momentOf(stored);
  return moment && formatMoment(moment, layout);
}

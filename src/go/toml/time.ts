import type { TomlDate } from 'smol-toml';
import { formatMoment } from '../time/layout.ts';
import { parseMoment } from '../time/parse.ts';
import { Time } from '../time/time.ts';
import { fixedZone, LOCAL } from '../time/zone.ts';

const WITH_OFFSET = '2006-01-02T15:04:05.999999999Z07:00';

/** Go remembers that a TOML date had no offset by the name of its zone, and writes it back the same way. */
const LOCAL_LAYOUTS = new Map([
  ['datetime-local', '2006-01-02T15:04:05.999999999'],
  ['date-local', '2006-01-02'],
  ['time-local', '15:04:05.999999999'],
]);

export function timeFromToml(date: TomlDate): Time | undefined {
  const name = date.isDate() ? 'date-local' : date.isTime() ? 'time-local' : 'datetime-local';
  const zone = date.isLocal() ? fixedZone(name, LOCAL.offsetAt(Date.now() / 1000)) : LOCAL;
  const moment = parseMoment(LOCAL_LAYOUTS.get(zone.name) ?? WITH_OFFSET, date.toISOString(), zone);
  return moment && new Time(moment);
}

export function timeToToml(time: Time): string {
  return formatMoment(time, LOCAL_LAYOUTS.get(time.zone.name) ?? WITH_OFFSET);
}

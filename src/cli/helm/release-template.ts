import { isObject, type Json } from '../../base/json.ts';
import { Budget } from '../../go/budget.ts';
import { Time, ZERO_MOMENT } from '../../go/time/time.ts';
import { type Dict, fromJson, int, type Value } from '../../go/value.ts';
import type { ReleaseRecord } from '../../release/records/record.ts';
import { TemplateSet } from '../../template/template-set.ts';
import { momentOf } from './times.ts';

/** The maps whose keys are data, not the fields of a Go struct. */
const dataKeys = ['config', 'values', 'annotations', 'labels'];
const timeKeys = ['first_deployed', 'last_deployed', 'deleted', 'started_at', 'completed_at'];
const irregularFields = new Map([
  ['apiVersion', 'APIVersion'],
  ['url', 'URL'],
]);

function fieldOf(key: string): string {
  return irregularFields.get(key) ?? key.replace(/(?:^|[-_])(.)/g, (_, letter: string) => letter.toUpperCase());
}

function goValue(json: Json, key = ''): Value {
  if (dataKeys.includes(key)) return fromJson(json);
  if (timeKeys.includes(key)) return new Time(momentOf(json as string) ?? ZERO_MOMENT);
  if (typeof json === 'number') return int(json);
  if (Array.isArray(json)) return json.map((item) => goValue(item));
  if (!isObject(json)) return json;
  return new Map(Object.entries(json).map(([name, item]) => [fieldOf(name), goValue(item, name)]));
}

/** Runs the template of `get all --template`, which sees the record as `.Release`, under Helm's Go names. */
export function formatWithTemplate(template: string, record: ReleaseRecord, labels: Record<string, string>): string {
  const release = new Budget().run(() => goValue({ ...record, labels } as unknown as Json) as Dict);
  // Helm's chart has these two as methods.
  const { name, appVersion = '' } = record.chart.metadata;
  (release.get('Chart') as Dict).set('Name', name).set('AppVersion', appVersion);
  const set = new TemplateSet();
  set.add('--template', Buffer.from(template));
  return set.execute('--template', new Map([['Release', release]]));
}

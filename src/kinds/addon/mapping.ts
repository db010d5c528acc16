import { type Json, type JsonObject, textAt, valueAt } from '../../base/json.ts';
import { type Assignment, applySet, assign, parsePath } from '../../chart/set-values.ts';
import type { AddonMapping, AddonSettings, AddonSpec } from '../../spec/addon.ts';
import { canonicalQuantity } from './quantity.ts';

/** As `--set` reads it, so `1` is an integer and `500m` is text. */
function amount(setting: Json): Json {
  const text = canonicalQuantity(setting as string | number);
  return /^\d{1,18}$/.test(text) ? BigInt(text) : text;
}

/** Each setting, and the value that it becomes. */
const conversions: Record<string, (setting: Json) => Json> = {
  tolerations: (list) => list,
  replicas: (count) => BigInt(count as number),
  persistence: (isOn) => isOn,
  storageClass: (name) => (name === '-' ? null : name),
  storage: amount,
  'requests.cpu': amount,
  'limits.cpu': amount,
  'requests.memory': amount,
  'limits.memory': amount,
};

interface Mapped {
  field: string;
  /** As the resource names it. */
  label: string;
  /** Absent if the mapping has no place for it. */
  assignment?: Assignment;
}

function mapSettings(settings: AddonSettings, mapping: AddonMapping | undefined): Mapped[] {
  const mapPart = (part: object, paths: object | undefined, owner: string): Mapped[] =>
    Object.entries(conversions).flatMap(([field, convert]) => {
      const setting = valueAt(part, ...field.split('.'));
      if (setting === undefined) return [];
      const path = parsePath(textAt(paths, ...field.split('.')) ?? '');
      return { field, label: field + owner, assignment: path && { path, value: convert(setting) } };
    });
  const ofExtras = (settings.extras ?? []).flatMap((extra) => {
    const paths = mapping?.extras?.find(({ name }) => name === extra.name);
    return mapPart(extra, paths, ` of ${extra.name}`);
  });
  return [...mapPart(settings, mapping, ''), ...ofExtras];
}

/** Over `values` go `setJson`, the mapped tolerations, `set`, and the other mapped settings, in that order. */
export function laySettings(
  values: JsonObject,
  { mapping, setJson, set }: AddonSpec,
  settings: AddonSettings,
): JsonObject {
  const mapped = mapSettings(settings, mapping);
  const lay = (under: JsonObject, isTolerations: boolean): JsonObject =>
    mapped
      .flatMap(({ field, assignment }) => ((field === 'tolerations') === isTolerations && assignment) || [])
      .reduce(assign, under);
  const withJson = setJson.reduce((under, text) => applySet(under, text, '--set-json'), values);
  const withSet = set.reduce((under, text) => applySet(under, text, '--set'), lay(withJson, true));
  return lay(withSet, false);
}

export function unmappedSettings(settings: AddonSettings, mapping: AddonMapping | undefined): string[] {
  return mapSettings(settings, mapping).flatMap(({ label, assignment }) => (assignment ? [] : label));
}

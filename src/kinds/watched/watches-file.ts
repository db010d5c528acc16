import type { Environment } from '../../base/directories.ts';
import { tryParseDuration } from '../../base/duration.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { Fields } from '../../chart/fields.ts';
import { assign } from '../../chart/set-values.ts';
import { readYamlDocuments } from '../../go/yaml/read.ts';
import type { RunOptions } from '../../release/types.ts';
import { type Override, readOverride } from './overrides.ts';

/** One entry of Operator SDK's watches.yaml: a kind, and the chart that each of its objects is a release of. */
export interface Watch {
  apiVersion: string;
  kind: string;
  /** The chart's path, as the file has it. */
  chart: string;
  watchDependents: boolean;
  overrides: Override[];
  labelSelector: string | undefined;
  reconcilePeriodMs: number | undefined;
  exemptFields: RunOptions['exemptFields'];
}

const labelName = '[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?';
const labelKey = new RegExp(`^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?${labelName}$`);
const labelValue = new RegExp(`^(${labelName})?$`);

/** Keys and values are checked, since a comma or a bracket in one would change what the selector means. */
function selectorOf(selector: Fields): string | undefined {
  const check = (fields: Fields, field: string, pattern: RegExp, text: string): string => {
    if (pattern.test(text)) return text;
    throw fields.invalid(field, `has ${JSON.stringify(text)}, which is not valid in a label`);
  };
  const labels = Object.entries(selector.textMap('matchLabels') ?? {}).map(
    ([key, value]) =>
      `${check(selector, 'matchLabels', labelKey, key)}=${check(selector, 'matchLabels', labelValue, value)}`,
  );
  const expressions = (selector.structList('matchExpressions') ?? []).map((expression) => {
    const key = check(expression, 'key', labelKey, expression.text('key'));
    const values = expression.textList('values').map((value) => check(expression, 'values', labelValue, value));
    const operator = expression.text('operator');
    if (operator === 'In' || operator === 'NotIn') {
      if (values.length === 0) throw expression.invalid('values', `must not be empty for ${operator}`);
      return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
    }
    if (operator !== 'Exists' && operator !== 'DoesNotExist')
      throw expression.invalid('operator', 'must be In, NotIn, Exists or DoesNotExist');
    if (values.length > 0) throw expression.invalid('values', `must be empty for ${operator}`);
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...labels, ...expressions].join(',') || undefined;
}

function overridesOf(fields: Fields, env: Environment): Override[] {
  let together: JsonObject = {};
  return Object.entries(fields.map('overrideValues') ?? {}).map(([path, written]) => {
    const field = `overrideValues.${path}`;
    if (typeof written === 'object' && written !== null)
      throw fields.invalid(field, `must be one value, as in "image.tag: v2" or "hosts: '{a,b}'"`);
    try {
      const override = readOverride(path, written, env);
      together = override.asText.reduce(assign, together);
      return override;
    } catch (error) {
      throw fields.invalid(field, `cannot be used: ${messageOf(error)}`);
    }
  });
}

function periodOf(fields: Fields): number | undefined {
  const ms = tryParseDuration(fields.text('reconcilePeriod') || '0');
  if (ms === undefined || ms < 0) throw fields.invalid('reconcilePeriod', 'must be a duration, such as 30s or 5m');
  return ms || undefined;
}

/** Davit's one addition to the file. Operator SDK ignores it. */
function exemptionsOf(fields: Fields): RunOptions['exemptFields'] {
  return fields.structList('exempt')?.map((entry) => {
    const paths = entry.textList('paths');
    if (paths.length === 0 || paths.some((path) => !path.startsWith('/')))
      throw entry.invalid('paths', 'must list JSON pointers, such as /spec/replicas');
    return { kind: entry.text('kind') || undefined, name: entry.text('name') || undefined, paths };
  });
}

function watchOf(fields: Fields, env: Environment): Watch {
  const required = (key: string): string => {
    const text = fields.text(key);
    if (text === '') throw fields.invalid(key, 'is required');
    return text;
  };
  const group = fields.text('group');
  return {
    apiVersion: group ? `${group}/${required('version')}` : required('version'),
    kind: required('kind'),
    chart: required('chart'),
    watchDependents: fields.text('watchDependentResources') === '' || fields.flag('watchDependentResources'),
    overrides: overridesOf(fields, env),
    labelSelector: selectorOf(fields.struct('selector')),
    reconcilePeriodMs: periodOf(fields),
    exemptFields: exemptionsOf(fields),
  };
}

/** Reads the file as Operator SDK does: keys match in any case, and unknown ones are ignored. */
export function parseWatches(source: Uint8Array, file: string, env: Environment): Watch[] {
  const invalid = (problem: string): DavitError => new DavitError('invalid-watches', `${file}: ${problem}`);
  const [entries = [], ...others] = readYamlDocuments(source, { file, typedNumbers: true }).filter(
    (document) => document !== null,
  );
  if (!Array.isArray(entries) || others.length > 0) throw invalid('expected one list, with "- " before each watch');
  const seen = new Set<string>();
  return entries.map((entry, index) => {
    if (!isObject(entry)) throw invalid(`watch ${index + 1} must be a map with group, version, kind and chart`);
    const watch = watchOf(new Fields(entry, `${file}: watch ${index + 1}: `), env);
    const type = `${watch.kind} of ${watch.apiVersion}`;
    if (seen.has(type)) throw invalid(`${type} is watched twice`);
    seen.add(type);
    return watch;
  });
}

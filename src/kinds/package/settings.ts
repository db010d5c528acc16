import { DavitError, messageOf } from '../../base/error.ts';
import { suggest } from '../../base/suggest.ts';
import { Budget } from '../../go/budget.ts';
import { compileRegexp } from '../../go/regexp.ts';
import type { Definition, SettingDefinition } from '../../source/catalog/definition.ts';
import { listWords } from '../../spec/fields.ts';

export interface Setting {
  text: string;
  /** It came from a Secret. */
  isSecret?: boolean;
  /** It stands for a value that cannot be read without a cluster, so no constraint applies. */
  isPlaceholder?: boolean;
}

export type Settings = ReadonlyMap<string, Setting>;

const trueWords = /^(1|t|T|true|True|TRUE)$/;
const falseWords = /^(0|f|F|false|False|FALSE)$/;

export const isBooleanWord = (text: string): boolean => trueWords.test(text) || falseWords.test(text);

export function patternFault(text: string, pattern: string | undefined): string | undefined {
  try {
    return !pattern || new Budget().run(() => compileRegexp(pattern).test(text)) ? undefined : `must match ${pattern}`;
  } catch (error) {
    return `has a pattern that cannot be used: ${messageOf(error)}`;
  }
}

/** Why a setting cannot hold this text. The words go on from its name, and never repeat the text. */
export function settingFault({ type, options, constraints }: SettingDefinition, text: string): string | undefined {
  const { min = -Infinity, max = Infinity, minLength = 0, maxLength = Infinity, pattern } = constraints;
  switch (type) {
    case 'boolean':
      return isBooleanWord(text) ? undefined : 'must be true or false';
    case 'options':
      return options.includes(text)
        ? undefined
        : `must be ${listWords(
            options.map((option) => JSON.stringify(option)),
            'or',
          )}`;
    case 'number':
      if (!/^[-+]?\d+$/.test(text) || !Number.isSafeInteger(Number(text))) return 'must be a whole number';
      if (Number(text) < min) return `must be at least ${min}`;
      return Number(text) > max ? `must be at most ${max}` : patternFault(text, pattern);
    case 'text':
      if (Buffer.byteLength(text) < minLength) return `must be at least ${minLength} bytes long`;
      return Buffer.byteLength(text) > maxLength
        ? `must be at most ${maxLength} bytes long`
        : patternFault(text, pattern);
  }
}

/** A definition cannot mark a setting as secret, so its name has to tell. */
export function isSecretSetting(name: string): boolean {
  return /passw|secret|token|key$/i.test(name);
}

/** Templates put booleans and numbers into JSON, which has one spelling for each. */
function canonical({ type }: SettingDefinition, text: string): string {
  if (type === 'boolean') return String(trueWords.test(text));
  return type === 'number' ? String(Number(text)) : text;
}

/** Whether a form hides what is typed into it. */
export function isSecretField(name: string, { type, metadata }: SettingDefinition): boolean {
  return type === 'text' && (isSecretSetting(name) || metadata?.hints.includes('password') === true);
}

export function defaultsOf({ valueDefinitions }: Definition): Record<string, string> {
  const all = Object.entries(valueDefinitions);
  return Object.fromEntries(all.flatMap(([name, { defaultValue }]) => (defaultValue ? [[name, defaultValue]] : [])));
}

/** The given settings and the defaults, by name. Refuses all faults at once. */
export function completeSettings(definition: Definition, given: Settings): Settings {
  const defined = new Map(Object.entries(definition.valueDefinitions).sort(([a], [b]) => (a < b ? -1 : 1)));
  const faults = [...given.keys()].flatMap((name) => {
    if (defined.has(name)) return [];
    const likely = suggest(name, defined.keys());
    return `${name} is not one of its settings${likely ? ` (did you mean ${likely}?)` : ''}`;
  });
  const settings = new Map<string, Setting>();
  for (const [name, field] of defined) {
    const setting = given.get(name) ?? (field.defaultValue === undefined ? undefined : { text: field.defaultValue });
    if (!setting) {
      if (field.constraints.required) faults.push(`${name} is required`);
      continue;
    }
    const fault = setting.isPlaceholder ? undefined : settingFault(field, setting.text);
    if (fault) faults.push(`${given.has(name) ? name : `the default of ${name}`} ${fault}`);
    const isStandIn = setting.isPlaceholder && field.type === 'number';
    settings.set(name, { ...setting, text: canonical(field, isStandIn ? '0' : setting.text) });
  }
  if (faults.length === 0) return settings;
  throw new DavitError('invalid-settings', `${definition.name} ${definition.version}: ${faults.join('; ')}`, {
    hint: `\`davit show ${definition.name}\` lists its settings.`,
  });
}

import { labelPattern } from '../../base/names.ts';
import type { Fields } from '../../chart/fields.ts';
import { resolvePlain } from '../../go/yaml/resolve.ts';
import { listWords } from '../../spec/fields.ts';

// Every scalar of a manifest is read as the text that was written, so quotes around a number or a flag do no harm.

export function flagOf(fields: Fields, key: string): boolean {
  const value = resolvePlain(fields.text(key)) ?? false;
  if (typeof value !== 'boolean') throw fields.invalid(key, 'must be true or false');
  return value;
}

export function countOf(fields: Fields, key: string, [least, most]: [number, number], fallback?: number): number {
  const text = fields.text(key);
  if (text === '' && fallback !== undefined) return fallback;
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw fields.invalid(key, `must be a whole number from ${least} to ${most}`);
}

export function choiceOf<Choice extends string>(
  fields: Fields,
  key: string,
  choices: readonly Choice[],
  fallback?: Choice,
): Choice {
  const text = fields.text(key).toLowerCase() || fallback;
  const choice = choices.find((candidate) => candidate === text);
  if (choice) return choice;
  throw fields.invalid(key, `must be ${listWords(choices, 'or')}`);
}

export function requiredText(fields: Fields, key: string): string {
  const text = fields.text(key);
  if (text === '') throw fields.invalid(key, 'is required');
  return text;
}

export function optionalText(fields: Fields, key: string): string | undefined {
  return fields.text(key) || undefined;
}

/** With no "-" in an app's name, `<app>-<owner>` can be read in only one way. */
export const appNamePattern = /^[a-z][a-z\d]{0,29}$/;
export const dnsLabelPattern = new RegExp(`^${labelPattern}$`);

const forms = {
  app: [appNamePattern, 'at most 30 lower-case letters and digits, with a letter first'],
  label: [dnsLabelPattern, 'at most 63 lower-case letters, digits and "-"'],
  word: [/^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i, 'at most 63 letters, digits, "-", "_" and "."'],
  variable: [/^[a-z_][\w.-]{0,252}$/i, 'letters, digits, "_", "-" and ".", with no digit first'],
} as const;

/** A name that ends up in an object's name, a host or a path. */
export function nameOf(fields: Fields, key: string, form: keyof typeof forms): string {
  const text = requiredText(fields, key);
  const [pattern, words] = forms[form];
  if (pattern.test(text) && text !== '__proto__') return text;
  throw fields.invalid(key, `must be ${words}, which ${JSON.stringify(text.slice(0, 80))} is not`);
}

export function itemsOf<Item>(fields: Fields, key: string, read: (item: Fields) => Item): Item[] {
  return (fields.structList(key) ?? []).map((item) => read(item));
}

/** As `itemsOf`, for items that others refer to by name. */
export function namedItemsOf<Item extends { name: string }>(
  fields: Fields,
  key: string,
  read: (item: Fields) => Item,
): Item[] {
  const items = itemsOf(fields, key, read);
  const seen = new Set<string>();
  for (const { name } of items) {
    if (seen.has(name)) throw fields.invalid(key, `has ${name} twice`);
    seen.add(name);
  }
  return items;
}

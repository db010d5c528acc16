import { DavitError, messageOf } from '../base/error.ts';
import { isObject, type Json, type JsonObject, setKey, stringifyJson, valueAt } from '../base/json.ts';
import type { Chart } from '../chart/types.ts';
import { maskerOf, maskText, replaceText, shortest, shortestPart, spellings } from './mask-text.ts';
import type { DesiredRelease } from './types.ts';

const secretKey =
  /passw(or)?d|passphrase|pass$|pwd|secret|token|credential|(api|access|private|license|encryption|master|signing)[-_]?key/i;
/** Such keys name a secret or its place, and hiding those would make errors useless. */
const referenceKey = /^existing|existingsecret|(name|ref|file|path|passwordkey|mode|type)$/i;
const plainWords = new Set(['true', 'false', 'null', 'none']);

export function isSecretKey(key: string): boolean {
  return secretKey.test(key) && !referenceKey.test(key);
}

/** Not a host, a path or a word, which a Secret often shares with other objects. */
export const looksLikeCredential = (text: string): boolean =>
  text.length >= shortestPart && /\d/.test(text) && /[a-z]/i.test(text) && !/^[\w-]+([./:]+[\w-]+)+$|\s/.test(text);

/** Tells whether a text is part of one of these. One search of them all rules most texts out. */
function partTester(wholes: readonly unknown[]): (text: string) => boolean {
  const texts = [...new Set(wholes)].filter((whole) => typeof whole === 'string');
  const joined = texts.join('\n');
  return (text) => joined.includes(text) && texts.some((whole) => whole.includes(text));
}

function reworded(error: unknown, reword: (text: string) => string): DavitError {
  const known = error instanceof DavitError ? error : undefined;
  const copy = new DavitError(known?.code ?? 'internal', reword(messageOf(error)), {
    hint: known?.hint && reword(known.hint),
  });
  if (error instanceof Error) copy.stack = reword(error.stack ?? '');
  return copy;
}

export function isSecretObject(object: unknown): boolean {
  return valueAt(object, 'kind') === 'Secret' && valueAt(object, 'apiVersion') === 'v1';
}

export function* leaves(value: unknown, key = ''): Generator<[key: string, text: string]> {
  if (Array.isArray(value)) for (const item of value) yield* leaves(item, key);
  else if (isObject(value)) {
    // As in a container's `env`, where the name says what the value is.
    const label = typeof value.name === 'string' ? value.name : 'value';
    for (const [field, item] of Object.entries(value)) yield* leaves(item, field === 'value' ? label : field);
  } else if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint')
    yield [key, String(value)];
}

const passwordInUrl = /:\/\/[^\s:/@]{0,256}:([^\s/@]{1,256})@/g;
const assignment = /(?<![\w.-])([\w.-]{1,128})["']?[ \t]{0,8}[:=][ \t]{0,8}["']?(?=([^\s"',;]{1,256}))/g;

/** The passwords of the URLs in a text. A reference such as `$(PASSWORD)` is none. */
function urlPasswords(text: string): string[] {
  return [...text.matchAll(passwordInUrl)].flatMap(([, password = '']) =>
    /^[$%]?[({]|^\$[A-Z_]+$/.test(password) ? [] : password,
  );
}

/** The passwords inside a Secret's file or connection string, which notes or a log may give alone. */
export function passwordsIn(content: string): string[] {
  const assigned = [...content.matchAll(assignment)].flatMap(([, key = '', value = '']) =>
    isSecretKey(key) && value.length >= shortestPart && !/^[/${]/.test(value) ? value : [],
  );
  return [...assigned, ...urlPasswords(content)];
}

/** The secret values that one release has met. They are gathered only when some text needs masking. */
export class SecretValues {
  readonly #names: Set<string>;
  readonly #objects: unknown[] = [];
  readonly #values: { values: JsonObject; secretPaths: readonly string[][] }[] = [];
  #masker: ((text: string) => string) | undefined;

  /** A Secret often repeats the release's name, as a user or a database. That does not make the name secret. */
  constructor(names: readonly string[]) {
    this.#names = new Set(names);
  }

  addValues(values: JsonObject | undefined, secretPaths: readonly string[][] = []): void {
    this.#values.push({ values: values ?? {}, secretPaths });
    this.#masker = undefined;
  }

  addObject(object: unknown): void {
    this.#objects.push(object);
    if (isSecretObject(object)) this.#masker = undefined;
  }

  /** One that knows as much, and can learn more without this one doing so. */
  copy(): SecretValues {
    const copy = new SecretValues([...this.#names]);
    for (const object of this.#objects) copy.#objects.push(object);
    copy.#values.push(...this.#values);
    return copy;
  }

  mask(text: string): string {
    this.#masker ??= maskerOf(this.#gather());
    return this.#masker(text);
  }

  /** The error with its secret values masked, and without a cause that might hold them. */
  maskError(error: unknown): DavitError {
    return reworded(error, (text) => this.mask(text));
  }

  maskJson(value: Json): Json {
    if (Array.isArray(value)) return value.map((item) => this.maskJson(item));
    if (isObject(value)) {
      const masked: JsonObject = {};
      for (const [key, item] of Object.entries(value)) setKey(masked, this.mask(key), this.maskJson(item));
      return masked;
    }
    if (typeof value === 'string') return this.mask(value);
    return this.mask(String(value)) === maskText ? maskText : value;
  }

  #gather(): string[] {
    const contents: string[] = [];
    const encoded: string[] = [];
    for (const secret of this.#objects.filter(isSecretObject)) {
      for (const [, text] of leaves(valueAt(secret, 'stringData'))) contents.push(text);
      for (const [, text] of leaves(valueAt(secret, 'data'))) {
        encoded.push(text);
        contents.push(Buffer.from(text, 'base64').toString());
      }
    }
    const texts = new Set([...contents, ...encoded, ...contents.flatMap(passwordsIn)]);
    const isInContent = partTester(contents);
    let inTheOpen: string | undefined;
    const endsInSecret = (text: string): boolean => {
      if (text.length < shortest || !isInContent(text)) return false;
      if (looksLikeCredential(text)) return true;
      // A CRD is large, and holds no value of the user's.
      const isOpen = (object: unknown): boolean =>
        !isSecretObject(object) && valueAt(object, 'kind') !== 'CustomResourceDefinition';
      inTheOpen ??= [...leaves(this.#objects.filter(isOpen))].join('\n');
      return !inTheOpen.includes(text);
    };
    for (const { values, secretPaths } of this.#values) {
      for (const path of secretPaths) for (const [, text] of leaves(valueAt(values, ...path))) texts.add(text);
      for (const [key, text] of leaves(values)) {
        if (isSecretKey(key) || endsInSecret(text)) texts.add(text);
        for (const password of urlPasswords(text)) texts.add(password);
      }
    }
    const names = [...this.#names, ...this.#objects.map((object) => valueAt(object, 'metadata', 'name'))];
    const isInName = partTester(names);
    const forms = new Set<string>();
    for (const text of texts) {
      const trimmed = text.trim();
      if (trimmed.length < shortest || plainWords.has(trimmed)) continue;
      if (isInName(trimmed)) continue;
      for (const form of spellings(text)) forms.add(form);
    }
    return [...forms].sort((a, b) => b.length - a.length);
  }
}

function* chartTexts({ templates, values, schema, metadata, subcharts }: Chart): Generator<string> {
  for (const { name, data } of templates) yield `${name}\n${data.toString()}`;
  yield `${stringifyJson([metadata, values])}${schema?.toString() ?? ''}`;
  for (const subchart of subcharts) yield* chartTexts(subchart);
}

/**
 * A render that fails has made no Secret, so any value of the user's may have been bound for one. This puts each
 * value's key in its place, unless the chart makes no Secret or holds the same text itself.
 */
export function withoutValues(error: unknown, { chart, values, name, namespace }: DesiredRelease): unknown {
  const texts = [...chartTexts(chart)].join('\n');
  if (!/kind"?:\s*["']?Secret\b/.test(texts)) return error;
  const isPrivate = (value: string): boolean =>
    value.trim().length >= shortest && ![texts, name, namespace].some((open) => open.includes(value));
  const forms = [...leaves(values)].flatMap(([key, value]) =>
    isPrivate(value) ? spellings(value).map((form) => ({ key, form })) : [],
  );
  forms.sort((a, b) => b.form.length - a.form.length);
  return reworded(error, (text) =>
    forms.reduce((masked, { key, form }) => replaceText(masked, form, `[the value of ${key}]`), text),
  );
}

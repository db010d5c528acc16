import { isObject, type Json, type JsonObject, setKey, valueAt } from '../base/json.ts';

export const maskText = '***';
/** Shorter text would match all over a message, and tells nothing. */
const shortest = 4;
const shortestLine = 8;
const secretKey =
  /passw(or)?d|passphrase|pass$|pwd|secret|token|credential|(api|access|private|license|encryption|master|signing)[-_]?key/i;
/** Such keys name a secret or its place, and hiding those would make errors useless. */
const referenceKey = /^existing|existingsecret|(name|ref|file|path|passwordkey|mode|type)$/i;
const plainWords = new Set(['true', 'false', 'null', 'none']);

export function isSecretObject(object: unknown): boolean {
  return valueAt(object, 'kind') === 'Secret' && valueAt(object, 'apiVersion') === 'v1';
}

function* leaves(value: unknown, key = ''): Generator<[key: string, text: string]> {
  if (Array.isArray(value)) for (const item of value) yield* leaves(item, key);
  else if (isObject(value)) {
    // As in a container's `env`, where the name says what the value is.
    const label = typeof value.name === 'string' ? value.name : 'value';
    for (const [field, item] of Object.entries(value)) yield* leaves(item, field === 'value' ? label : field);
  } else if (typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint')
    yield [key, String(value)];
}

/** The secret values that one release has met. They are gathered only when some text needs masking. */
export class SecretValues {
  readonly #names: Set<string>;
  readonly #objects: unknown[] = [];
  readonly #values: { values: JsonObject; secretPaths: readonly string[][] }[] = [];
  #forms: string[] | undefined;

  /** A Secret often repeats the release's name, as a user or a database. That does not make the name secret. */
  constructor(names: readonly string[]) {
    this.#names = new Set(names);
  }

  addValues(values: JsonObject | undefined, secretPaths: readonly string[][] = []): void {
    this.#values.push({ values: values ?? {}, secretPaths });
    this.#forms = undefined;
  }

  addObject(object: unknown): void {
    this.#objects.push(object);
    if (isSecretObject(object)) this.#forms = undefined;
  }

  mask(text: string): string {
    this.#forms ??= this.#gather();
    let masked = text;
    for (const form of this.#forms) if (masked.includes(form)) masked = masked.replaceAll(form, maskText);
    return masked;
  }

  maskJson(value: Json): Json {
    if (Array.isArray(value)) return value.map((item) => this.maskJson(item));
    if (isObject(value)) {
      const masked: JsonObject = {};
      for (const [key, item] of Object.entries(value)) setKey(masked, key, this.maskJson(item));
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
    const texts = new Set([...contents, ...encoded]);
    let inTheOpen: string | undefined;
    const isOnlyInSecrets = (text: string): boolean => {
      if (!contents.some((content) => content.includes(text))) return false;
      inTheOpen ??= [...leaves(this.#objects.filter((object) => !isSecretObject(object)))].join('\n');
      return !inTheOpen.includes(text);
    };
    for (const { values, secretPaths } of this.#values) {
      for (const path of secretPaths) for (const [, text] of leaves(valueAt(values, ...path))) texts.add(text);
      for (const [key, text] of leaves(values)) {
        if ((secretKey.test(key) && !referenceKey.test(key)) || isOnlyInSecrets(text)) texts.add(text);
      }
    }
    const names = [...this.#names, ...this.#objects.map((object) => valueAt(object, 'metadata', 'name'))];
    const forms = new Set<string>();
    for (const text of texts) {
      const trimmed = text.trim();
      if (trimmed.length < shortest || plainWords.has(trimmed)) continue;
      if (names.some((name) => typeof name === 'string' && name.includes(trimmed))) continue;
      for (const form of spellings(text)) forms.add(form);
    }
    return [...forms].sort((a, b) => b.length - a.length);
  }
}

/** The ways in which a text shows up in manifests and in the messages of Go programs. */
function spellings(text: string): string[] {
  const trimmed = text.trim();
  const quoted = JSON.stringify(trimmed).slice(1, -1);
  const lines = trimmed.split('\n').map((line) => line.trim());
  return [
    trimmed,
    quoted,
    quoted.replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`),
    trimmed.replaceAll("'", "''"),
    encodeURIComponent(Buffer.from(trimmed).toString()),
    Buffer.from(text).toString('base64'),
    ...lines.filter((line) => line.length >= shortestLine),
  ];
}

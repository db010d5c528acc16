import { DavitError } from '../base/error.ts';
import { isObject, type Json, type JsonObject, setKey } from '../base/json.ts';
import { fieldText } from '../go/yaml/field-text.ts';

/**
 * Reads a YAML map as Go fills a struct from it: keys match in any case, a null is an absent field, and a number or a
 * boolean is taken as text. `where` starts each error, as in `Chart.yaml: dependencies[0].`.
 */
export class Fields {
  readonly #object: JsonObject;
  readonly #where: string;

  constructor(object: JsonObject, where: string) {
    this.#object = object;
    this.#where = where;
  }

  static ofDocument(document: Json, file: string): Fields {
    if (document === null || isObject(document)) return new Fields(document ?? {}, `${file}: `);
    const found = Array.isArray(document) ? 'a list' : 'plain text';
    throw new DavitError('invalid-chart', `${file}: expected a map of fields, found ${found}`);
  }

  invalid(key: string, problem: string): DavitError {
    return new DavitError('invalid-chart', `${this.#where}${key} ${problem}`);
  }

  #get(key: string): Json {
    if (Object.hasOwn(this.#object, key)) return this.#object[key] ?? null;
    for (const other in this.#object) {
      if (other.length === key.length && other.toLowerCase() === key.toLowerCase()) return this.#object[other] ?? null;
    }
    return null;
  }

  #asText(value: Json, key: string): string {
    const text = value === null ? '' : fieldText(value);
    if (text === undefined) throw this.invalid(key, 'must be text, not a list or a map');
    return text;
  }

  map(key: string): JsonObject | undefined {
    const value = this.#get(key);
    if (value !== null && !isObject(value)) throw this.invalid(key, 'must be a map');
    return value ?? undefined;
  }

  /** Whether the key is there, even with a null. */
  has(key: string): boolean {
    return Object.hasOwn(this.#object, key) || this.#get(key) !== null;
  }

  text(key: string): string {
    return this.#asText(this.#get(key), key);
  }

  flag(key: string): boolean {
    const value = this.#get(key) ?? false;
    if (typeof value !== 'boolean') throw this.invalid(key, 'must be true or false');
    return value;
  }

  list(key: string): Json[] | undefined {
    const value = this.#get(key);
    if (value !== null && !Array.isArray(value)) throw this.invalid(key, 'must be a list');
    return value ?? undefined;
  }

  textList(key: string): string[] {
    return (this.list(key) ?? []).map((item, index) => this.#asText(item, `${key}[${index}]`));
  }

  textMap(key: string): Record<string, string> | undefined {
    const map = this.map(key);
    if (!map) return undefined;
    const texts: Record<string, string> = {};
    for (const name of Object.keys(map)) setKey(texts, name, this.#asText(map[name] ?? null, `${key}.${name}`));
    return texts;
  }

  struct(key: string): Fields {
    return new Fields(this.map(key) ?? {}, `${this.#where}${key}.`);
  }

  structList(key: string): Fields[] | undefined {
    return this.list(key)?.map((item, index) => {
      if (!isObject(item)) throw this.invalid(`${key}[${index}]`, 'must be a map');
      return new Fields(item, `${this.#where}${key}[${index}].`);
    });
  }
}

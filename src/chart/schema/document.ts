import { unescape as decodePercents } from 'node:querystring';
import { DavitError } from '../../base/error.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../../base/json.ts';
import { allocate } from '../../go/budget.ts';

/** JSON Schema drafts, as numbers that compare by age. */
export type Draft = 4 | 6 | 7 | 2019 | 2020;

/** A schema and what is needed to read it. */
export interface Located {
  schema: Json;
  /** The URL that its references are relative to. */
  base: string;
  draft: Draft;
  /** For error messages, such as `#/properties/image`. */
  pointer: string;
}

/** The render can go on once this URL's document is in `remoteSchemas`. */
export class RemoteSchemaError extends DavitError {
  readonly url: string;

  constructor(file: string, url: string) {
    super('remote-schema', `${file} refers to ${url}, and a chart may not reach the network`, {
      hint: 'Pass --allow-remote-schemas to fetch it, or --skip-schema-validation to render without the schema.',
    });
    this.url = url;
  }
}

/** Helm gives the schema this address, so a relative reference names a file at the root of the user's disk. */
const CHART_SCHEMA_URL = 'file:///values.schema.json';
const META_SCHEMA = /^https?:\/\/json-schema\.org\/(?:draft-0([467])\/|draft\/(2019|2020)-\d\d\/)?(schema|meta\/)/;
/** What one subschema takes, once compiled. */
const SCHEMA_BYTES = 2000;
/** Under these keywords lie data, in which an `$id` means nothing. */
const DATA_KEYWORDS = new Set(['const', 'default', 'enum', 'examples']);
const NAMED_SCHEMAS = new Set(['properties', 'patternProperties', 'definitions', '$defs']);

function draftOf(schema: Json, inherited: Draft): Draft {
  const url = valueAt(schema, '$schema');
  if (typeof url !== 'string') return inherited;
  const [, old, dated] = META_SCHEMA.exec(url) ?? [];
  return Number(old ?? dated ?? 2020) as Draft;
}

function idOf(schema: Json, draft: Draft): string | undefined {
  if (!isObject(schema) || (draft < 2019 && schema.$ref !== undefined)) return undefined;
  const id = draft === 4 ? schema.id : schema.$id;
  return typeof id === 'string' ? id : undefined;
}

/** Splits off the fragment of `reference`, and makes the rest absolute. */
function resolveUrl(reference: string, base: string): { url: string; fragment: string } {
  const [address = '', fragment = ''] = reference.split('#');
  return { url: address ? (URL.parse(address, base)?.href ?? address) : base, fragment };
}

/** The schema under some keys of another. */
export function descend(parent: Located, ...keys: string[]): Located {
  const schema = keys.reduce<Json | undefined>(
    (value, key) => (Array.isArray(value) ? value[Number(key)] : valueAt(value, key)),
    parent.schema,
  );
  allocate(SCHEMA_BYTES);
  const id = idOf(schema ?? null, parent.draft);
  return {
    schema: schema ?? null,
    base: id === undefined ? parent.base : resolveUrl(id, parent.base).url,
    draft: id === undefined ? parent.draft : draftOf(schema ?? null, parent.draft),
    pointer: `${parent.pointer}/${keys.join('/')}`,
  };
}

/** A chart's schema and the documents that it refers to. */
export class SchemaDocuments {
  readonly root: Located;
  /** Whether a remote document was used, so that the compiled schema depends on more than the chart. */
  usedRemote = false;
  readonly #file: string;
  readonly #remote: ReadonlyMap<string, Buffer> | undefined;
  /** By URL, and by URL with an anchor. */
  readonly #known = new Map<string, Located>();
  readonly #unindexed: Located[] = [];

  constructor(file: string, text: Buffer, remote: ReadonlyMap<string, Buffer> | undefined) {
    this.#file = file;
    this.#remote = remote;
    this.root = this.#add(CHART_SCHEMA_URL, text, '');
  }

  invalid(pointer: string, problem: string): DavitError {
    return new DavitError('invalid-schema', `${this.#file}: ${pointer} ${problem}`, {
      hint: 'Correct the schema, or pass --skip-schema-validation.',
    });
  }

  #add(url: string, text: Buffer, label: string): Located {
    let schema: Json;
    try {
      schema = JSON.parse(text.toString());
    } catch (error) {
      throw this.invalid(label || 'it', `is not JSON${/ at position \d+/.exec(String(error))?.[0] ?? ''}`);
    }
    const located = descend({ schema, base: url, draft: draftOf(schema, 2020), pointer: `${label}#` });
    this.#known.set(url, located).set(located.base, located);
    this.#unindexed.push(located);
    return located;
  }

  /** Most references are pointers into their own document, so the search for ids waits until one is missed. */
  #find(key: string): Located | undefined {
    while (!this.#known.has(key)) {
      const located = this.#unindexed.pop();
      if (!located) return undefined;
      if (isObject(located.schema)) this.#index(located, located.schema);
    }
    return this.#known.get(key);
  }

  #index(located: Located, schema: JsonObject): void {
    const id = idOf(schema, located.draft);
    if (id !== undefined && !this.#known.has(located.base)) this.#known.set(located.base, located);
    for (const anchor of [schema.$anchor, schema.$dynamicAnchor, id?.split('#')[1]])
      if (typeof anchor === 'string') this.#known.set(`${located.base}#${anchor}`, located);
    for (const [keyword, value] of Object.entries(schema)) {
      if (typeof value !== 'object' || value === null || DATA_KEYWORDS.has(keyword)) continue;
      if (!Array.isArray(value) && !NAMED_SCHEMAS.has(keyword)) this.#unindexed.push(descend(located, keyword));
      else for (const key of Object.keys(value)) this.#unindexed.push(descend(located, keyword, key));
    }
  }

  #load(url: string, from: Located): Located {
    if (!/^https?:/.test(url)) throw this.invalid(from.pointer, `refers to ${url}, which lies outside the chart`);
    const text = this.#remote?.get(url);
    if (!text) throw new RemoteSchemaError(this.#file, url);
    this.usedRemote = true;
    return this.#add(url, text, url);
  }

  resolve(reference: string, from: Located): Located {
    const { url, fragment } = resolveUrl(reference, from.base);
    let document = this.#find(url);
    // Helm accepts anything for a URN that it cannot resolve. It has the meta-schemas built in; here they pass all.
    if (!document && (url.startsWith('urn:') || META_SCHEMA.test(url))) return { ...from, schema: true };
    document ??= this.#load(url, from);
    if (fragment === '') return document;
    const target = fragment.startsWith('/')
      ? fragment
          .slice(1)
          .split('/')
          .reduce(
            (located, key) => descend(located, decodePercents(key).replaceAll('~1', '/').replaceAll('~0', '~')),
            document,
          )
      : this.#find(`${document.base}#${fragment}`);
    if (!target || target.schema === null)
      throw this.invalid(from.pointer, `refers to ${reference}, which is not there`);
    return target;
  }
}

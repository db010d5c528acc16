import { LIMITS } from '../budget.ts';
import { compareBytes } from '../bytes.ts';
import { fitsInt64, quote } from '../strconv.ts';
import type { Cursor } from './cursor.ts';
import type { YamlError } from './error.ts';
import {
  CORE_TAG_PREFIX,
  resolvePlain,
  resolveTagged,
  type Scalar,
  scalarText,
  tagNameOf,
  yamlFloat,
} from './resolve.ts';

/** What one text may hold, with its aliases expanded. */
const YAML_LIMITS = {
  collections: 2_000_000,
  nodes: 8_000_000,
  mergedKeys: 2_000_000,
  anchors: 500_000,
  aliasedText: 64 * 1024 * 1024,
} as const;

/** A map is whatever the builder makes. */
export type Node = Scalar | Node[] | object;

/** Makes the collections of a result. Offsets are those of the key or the item in the text. */
export interface Builder {
  /** Numbers and booleans stay the text that was written. */
  keepsSpelling?: boolean;
  newMap(): object;
  newList(): Node[];
  set(map: object, key: string, value: Node, offset: number): void;
  push(list: Node[], item: Node, offset: number): void;
  entries(map: object): Iterable<[string, Node]>;
  integer(value: bigint): number | bigint;
}

/** `value` is undefined until the anchored node ends. */
export interface Anchor {
  value: Node | undefined;
}

/** The `<<` key. */
export const MERGE = Symbol('merge');

/** Stands for a key that JSON cannot have. No YAML text can spell it. */
const UNENCODABLE_KEY = '\ud800';

/** Gives meaning to what the parser finds: types, keys, merges and aliases, within limits. */
export class Composer {
  private readonly builder: Builder;
  private readonly cursor: Cursor;
  private readonly anchors = new Map<string, Anchor>();
  /** Kept only where a key may not repeat. */
  private readonly writtenKeys: WeakMap<object, Set<string>> | undefined;
  /** Go reports a fault of meaning only once the whole document has parsed. */
  private fault: YamlError | undefined;
  /** What JSON cannot hold comes last of all, and is no fault if a repeated key replaces it. */
  private jsonFault: YamlError | undefined;
  /** What the latest alias gave. `<<` takes a list only if it is written in place. */
  private lastCopy: Node = null;
  private depth = 0;
  private collections = 0;
  private nodes = 0;
  private mergedKeys = 0;
  private aliasedNodes = 0;
  private aliasedText = 0;

  constructor(cursor: Cursor, builder: Builder, uniqueKeys: boolean) {
    this.writtenKeys = uniqueKeys ? new WeakMap() : undefined;
    this.cursor = cursor;
    this.builder = builder;
  }

  endDocument(document: Node): void {
    if (this.fault) throw this.fault;
    if (this.jsonFault && this.holdsUnencodable(document)) throw this.jsonFault;
    this.jsonFault = undefined;
    if (this.anchors.size > 0) this.anchors.clear();
  }

  enterCollection(offset: number): void {
    if (++this.depth > LIMITS.nesting) throw this.limit(`the nesting limit of ${LIMITS.nesting} levels`, offset);
    if (++this.collections > YAML_LIMITS.collections)
      throw this.limit(`the limit of ${YAML_LIMITS.collections / 1e6} million maps and lists`, offset);
  }

  leaveCollection(): void {
    this.depth--;
  }

  declareAnchor(name: string): Anchor {
    if (this.anchors.size >= YAML_LIMITS.anchors)
      throw this.limit(`the limit of ${YAML_LIMITS.anchors} anchors`, this.cursor.offset);
    const anchor = { value: undefined };
    this.anchors.set(name, anchor);
    return anchor;
  }

  tagged(text: string, tag: string, offset: number): Scalar {
    const value = resolveTagged(text, tag);
    if (value !== undefined) return value;
    const name = `!!${tag.slice(CORE_TAG_PREFIX.length)}`;
    const goText =
      name === '!!binary'
        ? '!!binary value contains invalid base64 data'
        : `cannot decode !!${tagNameOf(resolvePlain(text))} \`${text}\` as a ${name}`;
    return this.defer(`the value is not a valid ${name}`, offset, `yaml: ${goText}`);
  }

  /** A node as the value of a key, an item or a document. */
  value(node: Node | typeof MERGE, offset: number): Node {
    this.count(offset);
    if (typeof node === 'string' || typeof node === 'object' || typeof node === 'boolean') return node;
    if (typeof node === 'bigint') return this.builder.integer(node);
    if (node === MERGE) return '<<';
    if (Number.isFinite(node)) return node;
    this.deferToJson('JSON has no infinity or NaN', offset, `json: unsupported value: ${scalarText(node)}`);
    return node;
  }

  key(node: Node | typeof MERGE, offset: number): string | typeof MERGE {
    this.count(offset);
    if (typeof node === 'string' || node === MERGE) return node;
    if (node === null)
      this.deferToJson('a key cannot be null or empty', offset, 'unsupported map key of type: %!s(<nil>)');
    else if (typeof node === 'object')
      this.fault ??= this.cursor.error(
        'a key cannot be a map or a list: text that starts with { or [ needs quotes',
        offset,
        `yaml: invalid map key: ${this.goSyntax(node)}`,
      );
    else if (typeof node === 'bigint' && !fitsInt64(node))
      this.deferToJson('a number this large needs quotes to be a key', offset, 'unsupported map key of type: uint64');
    else return yamlFloat(scalarText(node));
    return UNENCODABLE_KEY;
  }

  store(map: object, key: string | typeof MERGE, value: Node, offset: number): void {
    if (key === MERGE) {
      this.merge(map, value, offset);
      return;
    }
    if (this.writtenKeys) {
      const written = this.writtenKeys.get(map) ?? new Set();
      if (written.has(key)) {
        const advice = this.depth === 1 ? ': is a line with --- missing between two documents?' : '';
        this.defer(`this key is already set above${advice}`, offset, undefined);
      }
      this.writtenKeys.set(map, written.add(key));
    }
    this.builder.set(map, key, value, offset);
  }

  /** Acts where it stands, so it overwrites the keys above it. In a list of maps, the first wins. */
  private merge(target: object, value: Node, offset: number): void {
    const isListInPlace = Array.isArray(value) && value !== this.lastCopy;
    for (const source of isListInPlace ? value.toReversed() : [value]) {
      if (typeof source !== 'object' || source === null || Array.isArray(source)) {
        const problem = 'map merge requires map or sequence of maps as the value';
        this.defer(problem, offset, `yaml: ${problem}`);
      } else {
        for (const [key, item] of this.builder.entries(source)) {
          if (++this.mergedKeys > YAML_LIMITS.mergedKeys)
            throw this.limit(`the limit of ${YAML_LIMITS.mergedKeys / 1e6} million merged keys`, offset);
          this.builder.set(target, key, item, offset);
        }
      }
    }
  }

  /** A copy of the anchored node: templates change maps in place, and Helm's aliases share nothing. */
  alias(name: string, offset: number): Node {
    const anchor = this.anchors.get(name);
    if (!anchor) {
      const problem = 'unknown anchor referenced: a value that starts with * needs quotes';
      throw this.cursor.error(problem, offset, `yaml: unknown anchor '${name}' referenced`);
    }
    if (anchor.value === undefined)
      return this.defer(
        'an anchor contains an alias of itself',
        offset,
        `yaml: anchor '${name}' value contains itself`,
      );
    if (this.fault) return null;
    this.lastCopy = this.copy(anchor.value, offset);
    return this.lastCopy;
  }

  private copy(node: Node, offset: number): Node {
    this.countAliased(node, offset);
    if (typeof node !== 'object' || node === null) return node;
    const { builder } = this;
    this.enterCollection(offset);
    const copy = Array.isArray(node) ? builder.newList() : builder.newMap();
    if (Array.isArray(node)) {
      for (const item of node) builder.push(copy as Node[], this.copy(item, offset), offset);
    } else {
      for (const [key, item] of builder.entries(node)) {
        this.countAliased(key, offset);
        builder.set(copy, key, this.copy(item, offset), offset);
      }
    }
    this.leaveCollection();
    return copy;
  }

  private count(offset: number): void {
    if (++this.nodes > YAML_LIMITS.nodes)
      throw this.limit(`the limit of ${YAML_LIMITS.nodes / 1e6} million keys and values`, offset);
  }

  private countAliased(node: Node, offset: number): void {
    this.count(offset);
    if (typeof node === 'string') this.aliasedText += node.length;
    if (this.aliasedText > YAML_LIMITS.aliasedText)
      throw this.limit(`the alias expansion limit of ${YAML_LIMITS.aliasedText >> 20} MiB`, offset);
    // Go's rule: aliases may make 99% of up to 400,000 nodes, falling to 10% of 4 million.
    const growth = Math.min(Math.max((this.nodes - 400_000) / 3_600_000, 0), 1);
    if (++this.aliasedNodes / this.nodes > 0.99 - 0.89 * growth && this.nodes > 1000) {
      const problem = 'document contains excessive aliasing';
      throw this.cursor.error(`${problem}: it passed the alias expansion limit`, offset, `yaml: ${problem}`);
    }
  }

  private defer(problem: string, offset: number, goText: string | undefined): null {
    this.fault ??= this.cursor.error(problem, offset, goText);
    return null;
  }

  private deferToJson(problem: string, offset: number, goText: string): void {
    this.jsonFault ??= this.cursor.error(problem, offset, goText);
  }

  private holdsUnencodable(node: Node): boolean {
    if (typeof node !== 'object' || node === null) return typeof node === 'number' && !Number.isFinite(node);
    if (Array.isArray(node)) return node.some((item) => this.holdsUnencodable(item));
    return [...this.builder.entries(node)].some(
      ([key, item]) => key === UNENCODABLE_KEY || this.holdsUnencodable(item),
    );
  }

  /** Go's `%#v` of a key, which is what an unrendered `{{ … }}` leads to. */
  private goSyntax(node: Node): string {
    if (node === null) return 'interface {}(nil)';
    if (typeof node !== 'object') return typeof node === 'string' ? quote(node) : String(node);
    if (Array.isArray(node)) return `[]interface {}{${node.map((item) => this.goSyntax(item)).join(', ')}}`;
    const entries = [...this.builder.entries(node)].sort(([a], [b]) => compareBytes(a, b));
    const pairs = entries.map(([key, item]) => `${quote(key)}:${this.goSyntax(item)}`);
    return `map[interface {}]interface {}{${pairs.join(', ')}}`;
  }

  private limit(name: string, offset: number): YamlError {
    return this.cursor.error(`the YAML passed ${name}`, offset, undefined);
  }
}

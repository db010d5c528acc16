import { type Anchor, type Builder, Composer, MERGE, type Node } from './composer.ts';
import {
  AMPERSAND,
  BANG,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  type Cursor,
  DASH,
  DOT,
  DOUBLE_QUOTE,
  END,
  GREATER,
  NEWLINE,
  OPEN_BRACE,
  OPEN_BRACKET,
  PERCENT,
  PIPE,
  QUESTION,
  SINGLE_QUOTE,
  STAR,
  TAB,
} from './cursor.ts';
import { lineWithoutKey, checkAhead, checkIsNoKey, unexpectedToken } from './look-ahead.ts';
import { CORE_TAG_PREFIX, resolvePlain } from './resolve.ts';
import { scanAnchorName, scanDirective, scanTag } from './scan-markup.ts';
import { atPlainScalar, scanBlockScalar, scanPlain, scanQuoted } from './scan-scalar.ts';

/** The anchor and the tag in front of a node. */
interface Properties {
  anchor?: Anchor;
  tag?: string;
}

/** A node before it is known to be a key or a value. */
type Parsed = Node | typeof MERGE;

/** What a block node stands in. A level list is one whose dashes stand in the column of its key. */
type Parent = 'map' | 'list' | 'level list';

/**
 * Most lines are a word as a key, often with a short value and nothing else. One native match reads them, where the
 * general way takes dozens of calls that a cold process has not yet optimised.
 */
const SIMPLE_ENTRY = /([A-Za-z_][\w./-]{0,500}):(?: +([\w/][^\n\0\t:#]*|"[^"\\\n\0]*")(?<! )\n( *)|(?=[ \n]))/y;

const DEFAULT_HANDLES: Readonly<Record<string, string>> = { '!': '!', '!!': CORE_TAG_PREFIX };

/**
 * Recursive descent over the characters, with no tokens or syntax tree in between. Every method starts on a token and
 * leaves the cursor on the next. `indent` is always the column of the innermost block collection, or -1.
 */
export class Parser {
  private readonly cursor: Cursor;
  private readonly builder: Builder;
  private readonly composer: Composer;
  private handles: Map<string, string> | undefined;
  private isFirstDocument = true;
  /** How the text that `content` last returned was written. */
  private style: 'plain' | 'quoted' | 'other' = 'other';

  constructor(cursor: Cursor, builder: Builder, uniqueKeys = false) {
    this.cursor = cursor;
    this.builder = builder;
    this.composer = new Composer(cursor, builder, uniqueKeys);
    cursor.skipToToken();
  }

  /** The next document and where it starts, or undefined at the end. */
  nextDocument(): { value: Node; offset: number } | undefined {
    const { cursor } = this;
    while (!this.isFirstDocument && cursor.code() === DOT && cursor.atDocumentMarker()) cursor.advance(3, false);
    if (cursor.code() === END) return undefined;
    const needsMarker = this.directives() || !this.isFirstDocument;
    this.isFirstDocument = false;
    if (cursor.code() === DASH && cursor.atDocumentMarker()) cursor.advance(3, false);
    else if (needsMarker) throw unexpectedToken(cursor, 'did not find expected <document start>', -1);
    else if (cursor.atBoundary()) throw unexpectedToken(cursor, 'did not find expected node content', -1);
    const { offset, entryAllowed } = cursor;
    const value = this.composer.value(this.blockNode(-1, 'list', undefined), offset);
    if (entryAllowed && cursor.lineStart <= offset && !cursor.entryAllowed && cursor.code() !== END)
      checkIsNoKey(cursor, offset);
    if (cursor.code() !== END) checkAhead(cursor, -1);
    this.composer.endDocument(value);
    return { value, offset };
  }

  /** Returns whether there were any. */
  private directives(): boolean {
    const { cursor } = this;
    const first = cursor.offset;
    let hasVersion = false;
    this.handles = undefined;
    while (cursor.code() === PERCENT && cursor.column() === 0) {
      const { offset } = cursor;
      const directive = scanDirective(cursor);
      if (directive.kind === 'YAML' ? hasVersion : this.handles?.has(directive.handle))
        throw cursor.grammarError(`found duplicate %${directive.kind} directive`, offset);
      if (directive.kind === 'TAG') this.handles = (this.handles ?? new Map()).set(directive.handle, directive.prefix);
      else if (directive.supported) hasVersion = true;
      else throw cursor.grammarError('found incompatible YAML document', offset);
      // Go takes the line break as part of the directive, so the next line does not count as a fresh one.
      if (cursor.code() === NEWLINE) cursor.lineStart = ++cursor.offset;
      cursor.advance(0, false);
    }
    return cursor.offset > first;
  }

  /** `above` are properties from earlier lines. */
  private blockNode(indent: number, parent: Parent, above: Properties | undefined): Parsed {
    const { cursor } = this;
    const start = cursor.offset;
    const column = start - cursor.lineStart;
    const code = cursor.code();
    if (column < indent || cursor.atBoundary()) return this.empty(above);
    if (column === indent && code !== PIPE && code !== GREATER) {
      if (cursor.at(DASH))
        return parent === 'map' ? anchored(this.blockList(column, 'level list'), above) : this.empty(above);
      if (above || (parent !== 'list' && code !== COMMA && code !== CLOSE_BRACE && code !== CLOSE_BRACKET))
        return this.empty(above);
      throw unexpectedToken(cursor, 'did not find expected node content', indent);
    }
    const { entryAllowed } = cursor;
    if (entryAllowed && (code === DASH || code === QUESTION || code === COLON) && cursor.at(code))
      return anchored(code === DASH ? this.blockList(column, 'list') : this.blockMap(column, undefined), above);
    SIMPLE_ENTRY.lastIndex = start;
    if (entryAllowed && SIMPLE_ENTRY.test(cursor.text)) return anchored(this.blockMap(column, undefined), above);

    const own = this.properties();
    if (own && cursor.lineStart > start) return this.blockNode(indent, parent, this.joined(above, own, start));
    const content = this.content(indent, own, (own ?? above) !== undefined);
    if (entryAllowed && cursor.atColonOfKey(start)) {
      const key = this.composer.key(this.complete(content, own, start), start);
      return anchored(this.blockMap(column, key), above);
    }
    if (above && code === STAR) throw cursor.grammarError('did not find expected key', start);
    return this.complete(content, own ? this.joined(above, own, start) : above, start);
  }

  private blockList(indent: number, kind: Exclude<Parent, 'map'>): Node[] {
    const { cursor, composer, builder } = this;
    composer.enterCollection(cursor.offset);
    const list = builder.newList();
    do {
      cursor.advance(1, true);
      const { offset } = cursor;
      builder.push(list, composer.value(this.blockNode(indent, kind, undefined), offset), offset);
    } while (cursor.column() === indent && cursor.entryAllowed && cursor.at(DASH));
    if (kind === 'list' && cursor.column() >= indent && !cursor.atBoundary())
      throw unexpectedToken(cursor, "did not find expected '-' indicator", indent);
    composer.leaveCollection();
    return list;
  }

  /** With `firstKey`, the cursor is on that key's colon. */
  private blockMap(indent: number, firstKey: string | typeof MERGE | undefined): object {
    const { cursor, composer } = this;
    composer.enterCollection(cursor.offset);
    const map = this.builder.newMap();
    let key = firstKey;
    do {
      const start = cursor.lineStart + indent;
      if (key === undefined && (cursor.offset !== start || !cursor.entryAllowed))
        throw unexpectedToken(cursor, 'did not find expected key', indent);
      SIMPLE_ENTRY.lastIndex = start;
      const simple = key === undefined && SIMPLE_ENTRY.exec(cursor.text);
      if (simple) {
        this.simpleEntry(map, simple, indent);
        continue;
      }
      const isExplicit = key === undefined && cursor.at(QUESTION);
      key ??= composer.key(isExplicit ? this.explicitKey(indent) : this.implicitKey(indent), start);
      const hasValue = !isExplicit || (cursor.column() === indent && cursor.entryAllowed && cursor.at(COLON));
      if (hasValue) cursor.advance(1, isExplicit);
      const { offset } = cursor;
      const value = hasValue ? this.blockNode(indent, 'map', undefined) : null;
      composer.store(map, key, composer.value(value, offset), start);
      key = undefined;
    } while (cursor.column() >= indent && !cursor.atBoundary());
    composer.leaveCollection();
    return map;
  }

  private simpleEntry(map: object, match: RegExpExecArray, indent: number): void {
    const { cursor, composer } = this;
    const { offset: start, lineStart } = cursor;
    const word = match[1] as string;
    const key = composer.key(this.bare(word), start);
    const text = match[2];
    if (text !== undefined) {
      cursor.offset = start + match[0].length;
      cursor.lineStart = cursor.offset - (match[3] as string).length;
      const offset = cursor.lineStart - 1 - text.length;
      cursor.skipToToken();
      // A deeper line would go on with the value.
      if (cursor.offset - cursor.lineStart <= indent && cursor.code() !== TAB) {
        const value = text.charCodeAt(0) === DOUBLE_QUOTE ? text.slice(1, -1) : this.bare(text);
        composer.store(map, key, composer.value(value, offset), start);
        return;
      }
      cursor.lineStart = lineStart;
    }
    cursor.offset = start + word.length;
    cursor.advance(1, false);
    const { offset } = cursor;
    composer.store(map, key, composer.value(this.blockNode(indent, 'map', undefined), offset), start);
  }

  private explicitKey(indent: number): Parsed {
    this.cursor.advance(1, true);
    return this.blockNode(indent, 'map', undefined);
  }

  private implicitKey(indent: number): Parsed {
    const { cursor } = this;
    const start = cursor.offset;
    if (cursor.code() === OPEN_BRACE || cursor.code() === OPEN_BRACKET) checkAhead(cursor, indent);
    const own = this.properties();
    const content = cursor.lineStart > start ? '' : this.content(indent, own, true);
    if (!cursor.atColonOfKey(start) || cursor.offset === start) throw lineWithoutKey(cursor, start, indent);
    return this.complete(content, own, start);
  }

  private flowCollection(indent: number): Node {
    const { cursor, composer, builder } = this;
    const isList = cursor.code() === OPEN_BRACKET;
    const closer = isList ? CLOSE_BRACKET : CLOSE_BRACE;
    composer.enterCollection(cursor.offset);
    const collection = isList ? builder.newList() : builder.newMap();
    cursor.flowDepth++;
    cursor.advance(1, true);
    while (cursor.code() !== closer) {
      this.flowEntry(collection, closer, indent);
      if (cursor.code() === COMMA) cursor.advance(1, true);
      else if (cursor.code() !== closer)
        throw unexpectedToken(cursor, `did not find expected ',' or '${isList ? ']' : '}'}'`, indent);
    }
    cursor.flowDepth--;
    cursor.offset++;
    cursor.entryAllowed = false;
    composer.leaveCollection();
    return collection;
  }

  /** In a list, `key: value` makes a map of one pair. */
  private flowEntry(collection: object, closer: number, indent: number): void {
    const { cursor, composer, builder } = this;
    const start = cursor.offset;
    const isExplicit = cursor.code() === QUESTION;
    if (isExplicit) cursor.advance(1, false);
    const first = isExplicit && (cursor.code() === COLON || this.atFlowEntryEnd(closer)) ? null : this.flowNode(indent);
    const hasValue = isExplicit ? cursor.code() === COLON : cursor.atColonOfKey(start);
    const list = Array.isArray(collection) ? collection : undefined;
    if (list && !hasValue && !isExplicit) {
      builder.push(list, composer.value(first, start), start);
      return;
    }
    const key = composer.key(first, start);
    if (list) composer.enterCollection(start);
    const map = list ? builder.newMap() : collection;
    if (hasValue) cursor.advance(1, false);
    const { offset } = cursor;
    const value = hasValue && !this.atFlowEntryEnd(closer) ? this.flowNode(indent) : null;
    composer.store(map, key, composer.value(value, offset), start);
    if (list) {
      composer.leaveCollection();
      builder.push(list, map, start);
    }
  }

  private atFlowEntryEnd(closer: number): boolean {
    return this.cursor.code() === COMMA || this.cursor.code() === closer;
  }

  private flowNode(indent: number): Parsed {
    const start = this.cursor.offset;
    const own = this.properties();
    return this.complete(this.content(indent, own, own !== undefined), own, start);
  }

  /** An anchor and a tag, in either order. Outside brackets, it stops at the end of the line. */
  private properties(): Properties | undefined {
    const { cursor } = this;
    let code = cursor.code();
    if (code !== AMPERSAND && code !== BANG) return undefined;
    const { lineStart } = cursor;
    const properties: Properties = {};
    do {
      if (code === AMPERSAND && !properties.anchor)
        properties.anchor = this.composer.declareAnchor(scanAnchorName(cursor));
      else if (code === BANG && properties.tag === undefined) properties.tag = this.tag();
      else break;
      cursor.skipToToken();
      code = cursor.code();
    } while (cursor.flowDepth > 0 || cursor.lineStart === lineStart);
    return properties;
  }

  private tag(): string {
    const { offset } = this.cursor;
    const { handle, suffix } = scanTag(this.cursor);
    const prefix = handle === undefined ? '' : (this.handles?.get(handle) ?? DEFAULT_HANDLES[handle]);
    if (prefix === undefined) throw this.cursor.grammarError('found undefined tag handle', offset);
    return prefix + suffix;
  }

  private joined(above: Properties | undefined, own: Properties, offset: number): Properties {
    if ((above?.anchor && own.anchor) || (above?.tag && own.tag))
      throw this.cursor.grammarError('did not find expected key', offset);
    return { ...above, ...own };
  }

  /** A scalar's text, an alias's value or a collection in brackets. Sets `style`. */
  private content(indent: number, own: Properties | undefined, mayBeEmpty: boolean): Node {
    const { cursor } = this;
    const { offset } = cursor;
    const code = cursor.code();
    let content: Node;
    if (atPlainScalar(cursor)) {
      content = scanPlain(cursor, indent);
      this.style = 'plain';
    } else if (code === DOUBLE_QUOTE || code === SINGLE_QUOTE) {
      content = scanQuoted(cursor);
      this.style = 'quoted';
    } else if (code === OPEN_BRACKET || code === OPEN_BRACE) {
      content = this.flowCollection(indent);
      this.style = 'other';
    } else if ((code === PIPE || code === GREATER) && cursor.flowDepth === 0) {
      content = scanBlockScalar(cursor, indent);
      this.style = 'quoted';
    } else if (code === STAR && !own) {
      content = this.composer.alias(scanAnchorName(cursor), offset);
      this.style = 'other';
    } else if (mayBeEmpty) {
      content = '';
      this.style = 'plain';
    } else throw unexpectedToken(cursor, 'did not find expected node content', indent);
    cursor.skipToToken();
    return content;
  }

  private empty(properties: Properties | undefined): Parsed {
    this.style = 'plain';
    return properties ? this.complete('', properties, this.cursor.offset) : null;
  }

  /** A scalar with neither quotes nor a tag. */
  private bare(text: string): Node {
    const typed = resolvePlain(text);
    return typed !== null && this.builder.keepsSpelling ? text : typed;
  }

  /** Types the content that was just read, and gives it to its anchor. */
  private complete(content: Node, properties: Properties | undefined, offset: number): Parsed {
    if (this.style === 'other') return anchored(content, properties);
    const text = content as string;
    const tag = properties?.tag;
    const isBare = tag === undefined && this.style === 'plain';
    const value = isBare ? this.bare(text) : tag === undefined ? text : this.composer.tagged(text, tag, offset);
    if (properties) anchored(value, properties);
    return text === '<<' && (isBare || tag === '!' || tag === `${CORE_TAG_PREFIX}merge`) ? MERGE : value;
  }
}

function anchored(node: Node, properties: Properties | undefined): Node {
  if (properties?.anchor) properties.anchor.value = node;
  return node;
}

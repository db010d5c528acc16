import { type Cursor, GREATER, NEWLINE, SPACE } from './cursor.ts';

const ANCHOR = /[&*]([\w-]+)(?=[\0- ?:,\]}%@`])/y;
const TAG_HANDLE = /!(?:[\w-]*!)?/y;
const TAG_URI = /[\w;/?:@&=+$,.!~*'()[\]%-]*/y;
const DIRECTIVE_NAME = /%([\w-]*)/y;
const VERSION = /[ \t]+(\d\d?)\.(\d\d?)(?!\d)/y;
const HANDLE_DECLARATION = /[ \t]+(!(?:[\w-]*!)?)[ \t]+/y;
const LINE_REST = /[ \t]*(?:#[^\n\0]*)?/y;

/** A tag as written. A verbatim one, `!<…>`, has no handle. */
interface WrittenTag {
  handle: string | undefined;
  suffix: string;
}

export type Directive = { kind: 'YAML'; supported: boolean } | { kind: 'TAG'; handle: string; prefix: string };

/** The name after `&` or `*`. */
export function scanAnchorName(cursor: Cursor): string {
  const name = cursor.match(ANCHOR)?.[1];
  if (name === undefined) throw cursor.lexicalError('did not find expected alphabetic or numeric character');
  cursor.entryAllowed = false;
  return name;
}

export function scanTag(cursor: Cursor): WrittenTag {
  const isVerbatim = cursor.text.startsWith('!<', cursor.offset);
  if (isVerbatim) cursor.offset += 2;
  const handle = isVerbatim ? undefined : cursor.match(TAG_HANDLE)?.[0];
  const suffix = scanUri(cursor, handle !== '!');
  if (isVerbatim) {
    if (cursor.code() !== GREATER) throw cursor.lexicalError("did not find the expected '>'");
    cursor.offset++;
  }
  if (cursor.code() > SPACE) throw cursor.lexicalError('did not find expected whitespace or line break');
  cursor.entryAllowed = false;
  return suffix === '' ? { handle: undefined, suffix: '!' } : { handle, suffix };
}

function scanUri(cursor: Cursor, required: boolean): string {
  const uri = cursor.match(TAG_URI)?.[0] ?? '';
  if (required && uri === '') throw cursor.lexicalError('did not find expected tag URI');
  try {
    return decodeURIComponent(uri);
  } catch {
    throw cursor.lexicalError('did not find URI escaped octet');
  }
}

/** Reads a line that starts with `%`. */
export function scanDirective(cursor: Cursor): Directive {
  const name = cursor.match(DIRECTIVE_NAME)?.[1];
  if (!name) throw cursor.lexicalError('could not find expected directive name');
  if (cursor.code() > SPACE) throw cursor.lexicalError('found unexpected non-alphabetical character');
  if (name !== 'YAML' && name !== 'TAG') throw cursor.lexicalError('found unknown directive name');
  const directive = name === 'YAML' ? scanVersion(cursor) : scanHandleDeclaration(cursor);
  cursor.match(LINE_REST);
  if (cursor.code() > NEWLINE) throw cursor.lexicalError('did not find expected comment or line break');
  return directive;
}

function scanVersion(cursor: Cursor): Directive {
  const version = cursor.match(VERSION);
  if (!version) throw cursor.lexicalError('did not find expected version number');
  return { kind: 'YAML', supported: Number(version[1]) === 1 && Number(version[2]) === 1 };
}

function scanHandleDeclaration(cursor: Cursor): Directive {
  const handle = cursor.match(HANDLE_DECLARATION)?.[1];
  if (handle === undefined) throw cursor.lexicalError("did not find expected '!'");
  const prefix = scanUri(cursor, true);
  if (cursor.code() > SPACE) throw cursor.lexicalError('did not find expected whitespace or line break');
  return { kind: 'TAG', handle, prefix };
}

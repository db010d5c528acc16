import { checkTextLength, spend, spendOnCharacters } from '../../go/budget.ts';
import { byteLength, toBytes } from '../../go/bytes.ts';
import { show } from '../../go/fmt-value.ts';
import { sprint, sprintf } from '../../go/fmt.ts';
import { fn, type FunctionTable, type GoFunction, variadic } from '../../go/function.ts';
import { isPrintable } from '../../go/unicode.ts';
import { escapeQuery } from '../../go/url.ts';
import {
  int,
  Integer,
  integerOf,
  isNil,
  isTrue,
  itemsOf,
  TypedMap,
  typeName,
  UINT8,
  type Value,
} from '../../go/value.ts';

function lengthOf(value: Value): number {
  if (typeof value === 'string') return byteLength(value);
  if (value instanceof Map) return value.size;
  const items = value instanceof Uint8Array ? value : itemsOf(value);
  if (!items) throw new Error(isNil(value) ? 'len of nil (is a value missing?)' : `len of type ${typeName(value)}`);
  return items.length;
}

function itemAt(container: Value, key: Value): Value {
  if (container instanceof Map) {
    if (typeof key !== 'string') throw new Error(`the key has type ${typeName(key)}; it should be a string`);
    return container.get(key) ?? (container instanceof TypedMap ? container.type.zero : null);
  }
  if (typeof container === 'string') spend(container.length >> 5);
  const items =
    typeof container === 'string'
      ? toBytes(container)
      : container instanceof Uint8Array
        ? container
        : itemsOf(container);
  if (!items) throw cannotIndex(container);
  const position = integerOf(key);
  if (position === undefined) throw new Error(`cannot index a list with type ${typeName(key)}`);
  if (position < 0 || position >= items.length) throw new Error('index out of range');
  const item = items[Number(position)];
  return items instanceof Uint8Array ? new Integer(UINT8, BigInt(item as number)) : item;
}

function cannotIndex(value: Value): Error {
  return new Error(isNil(value) ? 'index of nil (is a value missing?)' : `can't index item of type ${typeName(value)}`);
}

/** The texts of these values, with a separator between them. */
export function joinTexts<T>(values: readonly T[], separator: string, textOf: (value: T) => string): string {
  let length = 0;
  const texts = values.map((value) => {
    const text = textOf(value);
    length += text.length + separator.length;
    checkTextLength(length);
    return text;
  });
  return texts.join(separator);
}

function escaper(escape: (text: string) => string): GoFunction {
  return variadic([], 'any', (args) => {
    const text = sprint(args.map((arg) => arg ?? '<no value>'));
    spendOnCharacters(text.length);
    return escape(text);
  });
}

const HTML_ESCAPES: Readonly<Record<string, string>> = {
  '"': '&#34;',
  "'": '&#39;',
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '\0': '\ufffd',
};

function escapeForScript(character: string): string {
  if ('\\\'"'.includes(character)) return `\\${character}`;
  if (character > '\x7f' && (isPrintable(character) || /[\udc80-\udcff]/u.test(character))) return character;
  return `\\u${(character.codePointAt(0) as number).toString(16).toUpperCase().padStart(4, '0')}`;
}

/** The compiler evaluates `and` and `or` itself, so that they can stop early. Only their signature is used. */
const shortCircuit = variadic(['any'], 'any', () => {
  throw new Error('must be compiled, not called');
});

export const builtinFunctions: FunctionTable = {
  and: shortCircuit,
  or: shortCircuit,
  not: fn(['any'], (value) => !isTrue(value)),
  len: fn(['any'], (value) => int(lengthOf(value))),
  index: variadic(['any'], 'any', (container, keys) => {
    if (isNil(container)) throw cannotIndex(container);
    return keys.reduce(itemAt, container);
  }),
  // No value that a chart can reach is a function.
  call: variadic(['any'], 'any', (callee) => {
    throw new Error(`a ${typeName(callee)} is not a function`);
  }),
  print: variadic([], 'any', sprint),
  printf: variadic(['string'], 'any', sprintf),
  println: variadic([], 'any', (args) => `${joinTexts(args, ' ', show)}\n`),
  html: escaper((text) => text.replace(/["'&<>\0]/g, (character) => HTML_ESCAPES[character] as string)),
  js: escaper((text) => text.replace(/[\\'"<>&=]|[^ -\x7f]/gu, escapeForScript)),
  urlquery: escaper(escapeQuery),
};

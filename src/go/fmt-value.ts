import { allocate, checkNesting, checkTextLength, COST, spend } from './budget.ts';
import { fromBytes } from './bytes.ts';
import { formatFloat } from './float.ts';
import { type Directive, formatFloatVerb, formatInteger, formatString, pad } from './fmt-scalar.ts';
import {
  type Dict,
  Integer,
  isNil,
  isNilCollection,
  itemsOf,
  kindOf,
  methodOf,
  sortedKeys,
  Struct,
  typeName,
  type Value,
} from './value.ts';

const PLAIN: Directive = { verb: 'v' };

/** What `%v` prints. */
export function show(value: Value): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number') return formatFloat(value);
  if (typeof value === 'boolean' || typeof value === 'bigint') return String(value);
  if (value instanceof Integer && value.type.methods === undefined) return String(value.value);
  return formatValue(value, PLAIN);
}

/** One argument of `Sprintf`, or Go's complaint if the verb does not suit it. */
export function formatValue(value: Value, directive: Directive): string {
  const { verb } = directive;
  if (verb === 'T') {
    return isNil(value) ? pad('<nil>', directive) : (formatString(typeName(value), { ...directive, verb: 's' }) ?? '');
  }
  if (isNil(value)) return verb === 'v' ? pad('<nil>', directive) : `%!${verb}(<nil>)`;
  if (verb === 'p' && ['map', 'slice', 'ptr'].includes(kindOf(value))) throw addressError(value);
  if (verb === 'p' || (verb === 'w' && !(value instanceof Uint8Array))) return complaint(value, directive);
  return format(value, directive, 0, true);
}

function addressError(value: Value): Error {
  return new Error(`printing the memory address or private state of a ${typeName(value)} is not supported`);
}

function complaint(value: Value, directive: Directive): string {
  return `%!${directive.verb}(${typeName(value)}=${format(value, { ...directive, verb: 'v' }, 0, false)})`;
}

function format(value: Value, directive: Directive, depth: number, useMethods: boolean): string {
  if (isNil(value)) return directive.goSyntax ? 'interface {}(nil)' : '<nil>';
  const usesString = useMethods && !directive.goSyntax && !(value instanceof Struct && value.type.stringOnPointer);
  const stringer = usesString ? methodOf(value, 'String') : undefined;
  const asText = stringer && formatString(stringer.body.call(value) as string, directive);
  if (asText !== undefined) return asText;
  if (typeof value !== 'object' || value instanceof Integer) {
    return formatScalar(value, directive) ?? complaint(value, directive);
  }
  checkNesting(depth);
  const formatItem = (item: Value, visible = true): string => format(item, directive, depth + 1, useMethods && visible);
  if (value instanceof Struct) return formatStruct(value, directive, depth, formatItem);
  if (value instanceof Uint8Array && 'sqxX'.includes(directive.verb)) {
    return formatString(fromBytes(value), directive) ?? '';
  }
  const name = value instanceof Uint8Array && depth === 0 ? '[]byte' : typeName(value);
  if (directive.goSyntax && isNilCollection(value)) return `${name}(nil)`;
  const body =
    value instanceof Map
      ? formatEntries(value, directive, formatItem)
      : join(itemsOf(value) ?? [], directive, formatItem);
  return directive.goSyntax ? `${name}{${body}}` : `${value instanceof Map ? 'map' : ''}[${body}]`;
}

function formatScalar(value: string | number | bigint | boolean | Integer, directive: Directive): string | undefined {
  if (typeof value === 'string') return formatString(value, directive);
  if (typeof value === 'number') return formatFloatVerb(value, directive);
  if (typeof value === 'bigint') return formatInteger(value, false, directive);
  if (typeof value === 'boolean') return 'tv'.includes(directive.verb) ? pad(String(value), directive) : undefined;
  return formatInteger(value.value, value.type.kind.startsWith('u'), directive);
}

function join<T>(items: readonly T[], directive: Directive, formatItem: (item: T) => string): string {
  spend(items.length * 2);
  allocate(items.length * COST.boxedItem);
  const separator = directive.goSyntax ? ', ' : ' ';
  let text = '';
  for (let index = 0; index < items.length; index++) {
    text += (index > 0 ? separator : '') + formatItem(items[index] as T);
    checkTextLength(text.length);
  }
  return text;
}

function formatEntries(map: Dict, directive: Directive, formatItem: (item: Value) => string): string {
  return join(sortedKeys(map), directive, (key) => `${formatItem(key)}:${formatItem(map.get(key))}`);
}

function formatStruct(
  struct: Struct,
  directive: Directive,
  depth: number,
  formatItem: (item: Value, visible: boolean) => string,
): string {
  const { name, fields } = struct.type;
  const isPointer = name.startsWith('*');
  if ((isPointer && depth > 0) || fields.length === 0) throw addressError(struct);
  const labelled = directive.fieldNames || directive.goSyntax;
  const body = join(
    fields,
    directive,
    (field) => (labelled ? `${field.name}:` : '') + formatItem(struct.fields[field.name], !field.hidden),
  );
  return `${isPointer ? '&' : ''}${directive.goSyntax ? name.replace('*', '') : ''}{${body}}`;
}

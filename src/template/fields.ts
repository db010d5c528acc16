import { isNil, methodOf, Struct, TypedMap, typeName, type Value } from '../go/value.ts';
import { type CallSite, callMethod, describeArity } from './call.ts';
import { executionFailure } from './failure.ts';

/** Follows a chain such as `.a.b.c`. No value at all stays so, but a nil found on the way is an error. */
export function followFields(start: Value, names: readonly string[], at: number): Value {
  let value = start;
  for (let index = 0; index < names.length; index++) {
    const name = names[index] as string;
    if (value instanceof Map) {
      const found = value.get(name);
      if (!(value instanceof TypedMap)) {
        value = found ?? null;
        continue;
      }
      const { methods, zero } = value.type;
      if (methods === undefined || !Object.hasOwn(methods, name)) {
        value = found ?? zero;
        continue;
      }
    }
    if (value === undefined) return undefined;
    value = memberOf(value, { name, at }, names[index - 1]);
  }
  return value;
}

function memberOf(receiver: Value, site: CallSite, reachedBy: string | undefined): Value {
  const { name, at } = site;
  const method = methodOf(receiver, name);
  if (method) {
    const fault = describeArity(method, name, 0);
    if (fault) throw executionFailure(fault, at);
    return callMethod(method, receiver, [], site);
  }
  if (receiver instanceof Struct && receiver.type.fields.some((field) => field.name === name && !field.hidden))
    return receiver.fields[name];
  if (!isNil(receiver)) throw executionFailure(`can't evaluate field ${name} in type ${typeName(receiver)}`, at);
  const subject = reachedBy === undefined ? 'the value' : `.${reachedBy}`;
  throw executionFailure(`nil pointer evaluating .${name}: ${subject} is missing or null`, at);
}

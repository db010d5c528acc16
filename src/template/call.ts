import { allocate, COST, checkTextLength } from '../go/budget.ts';
import type { GoFunction } from '../go/function.ts';
import type { Value } from '../go/value.ts';
import { Failure } from './failure.ts';
import type { Evaluate } from './runtime.ts';

export interface CallSite {
  name: string;
  at: number;
}

function charged(result: Value): Value {
  if (typeof result === 'string') {
    checkTextLength(result.length);
    allocate(result.length);
  } else if (typeof result === 'object') {
    allocate(COST.collection);
  }
  return result;
}

export function describeArity({ parameters, rest }: GoFunction, name: string, count: number): string | undefined {
  if (rest ? count >= parameters.length : count === parameters.length) return undefined;
  return `wrong number of arguments for ${name}: want ${rest ? 'at least ' : ''}${parameters.length}, got ${count}`;
}

export function callMethod(
  { body, parameters, rest }: GoFunction,
  receiver: Value,
  args: unknown[],
  site: CallSite,
): Value {
  try {
    const grouped = rest ? [...args.slice(0, parameters.length), args.slice(parameters.length)] : args;
    return charged(body.apply(receiver, grouped));
  } catch (error) {
    throw Failure.at(error, site.at, site.name);
  }
}

/**
 * A call of a function whose arguments are already checked. If `piped`, the last argument comes from earlier in the
 * pipeline, so it is evaluated first. The common shapes have their own closures, which make no argument list.
 */
export function compileCall(
  { body, parameters, rest }: GoFunction,
  args: Evaluate<unknown>[],
  piped: boolean,
  { name, at }: CallSite,
): Evaluate {
  const [first, second] = args;
  if (!rest && first && args.length === 1) {
    return (frame, dot) => {
      try {
        return charged(body.call(frame.runtime, first(frame, dot))) ?? undefined;
      } catch (error) {
        throw Failure.at(error, at, name);
      }
    };
  }
  if (!rest && first && second && args.length === 2) {
    return (frame, dot) => {
      try {
        if (!piped) return charged(body.call(frame.runtime, first(frame, dot), second(frame, dot))) ?? undefined;
        const last = second(frame, dot);
        return charged(body.call(frame.runtime, first(frame, dot), last)) ?? undefined;
      } catch (error) {
        throw Failure.at(error, at, name);
      }
    };
  }
  const fixed = parameters.length;
  const final = piped ? args.at(-1) : undefined;
  const written = piped ? args.length - 1 : args.length;
  return (frame, dot) => {
    try {
      const last = final?.(frame, dot);
      const values: unknown[] = [];
      const others: unknown[] = [];
      for (let index = 0; index < args.length; index++) {
        const value = index < written ? (args[index] as Evaluate<unknown>)(frame, dot) : last;
        (index < fixed ? values : others).push(value);
      }
      if (rest) values.push(others);
      return charged(body.apply(frame.runtime, values)) ?? undefined;
    } catch (error) {
      throw Failure.at(error, at, name);
    }
  };
}

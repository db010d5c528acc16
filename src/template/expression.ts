import type { GoFunction, Parameter } from '../go/function.ts';
import { isTrue, methodOf, type Value } from '../go/value.ts';
import { type CallSite, callMethod, compileCall, describeArity } from './call.ts';
import { executionFailure } from './failure.ts';
import { followFields } from './fields.ts';
import { acceptNumber, acceptorOf, describeMismatch, describeNumberMismatch, MISMATCH } from './parameters.ts';
import type { Evaluate } from './runtime.ts';
import { type Command, type Pipeline, type Term, UNBOUND, type Variable } from './syntax.ts';

// Go tells a nil interface (null) from no value at all (undefined). A field of a map can give the first;
// every command of a pipeline turns it into the second.

type TermOf<Kind> = Extract<Term, { kind: Kind }>;

/** Go reports faults only in code that runs, so compiling never throws. */
function failing(message: string, at: number, before?: Evaluate): Evaluate<never> {
  return (frame, dot) => {
    before?.(frame, dot);
    throw executionFailure(message, at);
  };
}

export function compilePipeline({ commands, targets, at }: Pipeline): Evaluate {
  const evaluate = commands.reduce<Evaluate | undefined>(
    (piped, command) => compileCommand(command, piped),
    undefined,
  ) as Evaluate;
  if (targets.length === 0) return evaluate;
  const unbound = targets.find(({ slot }) => slot === UNBOUND);
  if (unbound) return failing(`undefined variable ${unbound.name}; declare it with :=`, at, evaluate);
  const first = (targets[0] as Variable).slot;
  const last = (targets.at(-1) as Variable).slot;
  return (frame, dot) => {
    const value = evaluate(frame, dot);
    frame.variables[first] = value;
    frame.variables[last] = value;
    return value;
  };
}

function compileCommand(command: Command, piped: Evaluate | undefined): Evaluate {
  const head = command[0];
  if (head.kind === 'function') return compileFunction(head, command.slice(1), piped);
  if (command.length > 1 || piped) {
    return head.kind === 'fields'
      ? compileMethodCall(head, command.slice(1), piped)
      : failing("can't give an argument to something that is not a function", head.at, piped);
  }
  if (head.kind === 'constant' && head.value === null) return failing('nil is not a command', head.at);
  const evaluate = compileTerm(head);
  if (head.kind === 'group' || head.kind === 'constant' || head.kind === 'number') return evaluate;
  return (frame, dot) => evaluate(frame, dot) ?? undefined;
}

function compileTerm(term: Term): Evaluate {
  switch (term.kind) {
    case 'constant': {
      const value = term.value ?? undefined;
      return () => value;
    }
    case 'number':
      return compileNumber(term, 'any') as Evaluate;
    case 'dot':
      return (_, dot) => dot;
    case 'variable':
      return compileVariable(term);
    case 'fields':
      return compileFields(term, namesOf(term));
    case 'function':
      return compileFunction(term, [], undefined);
    case 'group':
      return compilePipeline(term.pipeline);
  }
}

function compileNumber({ value, at }: TermOf<'number'>, parameter: Parameter): Evaluate<unknown> {
  const accepted = acceptNumber(value, parameter);
  return accepted === MISMATCH ? failing(describeNumberMismatch(value, parameter), at) : () => accepted;
}

function compileVariable({ variable: { name, slot }, at }: TermOf<'variable'>): Evaluate {
  return ({ variables }) => {
    const value = variables[slot];
    if (value === undefined && !(slot in variables)) throw executionFailure(`undefined variable ${name}`, at);
    return value;
  };
}

function namesOf({ chain }: TermOf<'fields'>): string[] {
  return chain.slice(1).split('.');
}

function compileFields(term: TermOf<'fields'>, names: readonly string[]): Evaluate {
  const { at } = term;
  if (term.receiver === undefined) return (_, dot) => followFields(dot, names, at);
  const receiver = compileTerm(term.receiver);
  return (frame, dot) => followFields(receiver(frame, dot), names, at);
}

function checked(evaluate: Evaluate, parameter: Parameter, { name, at }: CallSite): Evaluate<unknown> {
  const accept = acceptorOf(parameter);
  if (parameter === 'any') return (frame, dot) => accept(evaluate(frame, dot));
  return (frame, dot) => {
    const value = evaluate(frame, dot);
    const accepted = accept(value);
    if (accepted === MISMATCH) throw executionFailure(describeMismatch(name, parameter, value), at);
    return accepted;
  };
}

function compileArguments(
  { parameters, rest }: GoFunction,
  terms: Term[],
  piped: Evaluate | undefined,
  site: CallSite,
): Evaluate<unknown>[] {
  const args = terms.map((term, index) => {
    const parameter = (parameters[index] ?? rest) as Parameter;
    if (term.kind === 'number') return compileNumber(term, parameter);
    const isShortText = term.kind === 'constant' && typeof term.value === 'string' && term.value.length < 256;
    if (isShortText && (parameter === 'string' || parameter === 'any')) return compileTerm(term);
    return checked(compileTerm(term), parameter, { name: site.name, at: term.at });
  });
  if (piped) args.push(checked(piped, (parameters[terms.length] ?? rest) as Parameter, site));
  return args;
}

function compileFunction(head: TermOf<'function'>, terms: Term[], piped: Evaluate | undefined): Evaluate {
  const { name, definition, at } = head;
  const fault = describeArity(definition, name, terms.length + (piped ? 1 : 0));
  if (fault) return failing(fault, at, piped);
  if (name === 'and' || name === 'or') return compileShortCircuit(name === 'or', terms.map(compileTerm), piped);
  return compileCall(definition, compileArguments(definition, terms, piped, head), piped !== undefined, head);
}

/** `and` and `or` give the first operand whose truth is `decisive`, or else the last. */
function compileShortCircuit(decisive: boolean, operands: Evaluate[], piped: Evaluate | undefined): Evaluate {
  return (frame, dot) => {
    const last = piped?.(frame, dot);
    let value: Value;
    for (let index = 0; index < operands.length; index++) {
      value = (operands[index] as Evaluate)(frame, dot) ?? undefined;
      if (isTrue(value) === decisive) return value;
    }
    return piped ? last : value;
  };
}

/** Which method is meant, and so how to read its arguments, is known only once there is a receiver. */
function compileMethodCall(head: TermOf<'fields'>, terms: Term[], piped: Evaluate | undefined): Evaluate {
  const names = namesOf(head);
  const site = { name: names.at(-1) as string, at: head.at };
  const findReceiver = compileFields(head, names.slice(0, -1));
  let known: { method: GoFunction; args: Evaluate<unknown>[] } | undefined;
  return (frame, dot) => {
    const last = piped?.(frame, dot);
    const receiver = findReceiver(frame, dot);
    if (receiver === undefined) return undefined;
    const method = methodOf(receiver, site.name);
    if (!method) {
      followFields(receiver, [site.name], site.at);
      throw executionFailure(`${site.name} is not a method but has arguments`, site.at);
    }
    const fault = describeArity(method, site.name, terms.length + (piped ? 1 : 0));
    if (fault) throw executionFailure(fault, site.at);
    if (known?.method !== method)
      known = { method, args: compileArguments(method, terms, piped && ((_, value) => value), site) };
    // The closure for the piped argument hands back whatever it is given as the dot.
    const args = known.args.map((arg, index) => arg(frame, index < terms.length ? dot : last));
    return callMethod(method, receiver, args, site) ?? undefined;
  };
}

import { type Argument, Command, type Option } from 'commander';
import type { Invocation } from '../command.ts';
import { addClusterFlags } from '../flags/cluster.ts';
import { commandFirst, flagsIn } from '../helm/pflag.ts';
import { createProgram, subcommandOf } from '../program.ts';

/** What the words before the cursor amount to. */
export interface Position {
  command: Command;
  /** The values of the flags so far, by the names that an action gets. */
  flags: Record<string, string | string[] | boolean>;
  operands: string[];
  /** The flag whose value is under the cursor. */
  option?: Option;
  /** What precedes that value in the same word, such as `--output=`. */
  lead: string;
  /** After `--`, a dash starts no flag. */
  takesFlags: boolean;
}

/** Unlike the real parser, this takes an unfinished or wrong line, and runs no flag's own parser. */
export async function findPosition(given: string[], current: string, invocation: Invocation): Promise<Position> {
  const before = given[0] === 'help' ? given.slice(1) : given;
  let rest = commandFirst(before);
  let command = await createProgram(rest[0], invocation);
  for (let next = subcommandOf(command, rest[0]); next; next = subcommandOf(command, rest[0])) {
    command = next;
    rest = command.commands.length > 0 ? commandFirst(rest.slice(1)) : rest.slice(1);
  }
  // Flags may come before the command. Those that choose a cluster are the ones that make sense there.
  const options = (command.commands.length > 0 ? addClusterFlags(new Command()) : command).options;
  const position: Position = { command, flags: {}, operands: [], lead: '', takesFlags: true };
  const note = (option: Option, value: string): void => {
    const key = option.attributeName();
    position.flags[key] = option.parseArg ? [position.flags[key] ?? [], value].flat().map(String) : value;
  };
  for (const word of rest) {
    if (position.option) {
      note(position.option, word);
      position.option = undefined;
    } else if (!position.takesFlags || !/^-./.test(word)) position.operands.push(word);
    else if (word === '--') position.takesFlags = false;
    else {
      for (const { option, value } of flagsIn(word, options)) {
        if (!option?.required) position.flags[option?.attributeName() ?? ''] = value !== 'false';
        else if (value === undefined) position.option = option;
        else note(option, value);
      }
    }
  }
  const lead = position.takesFlags && !position.option && /^--?[\w-]+=/.exec(current)?.[0];
  return lead ? { ...position, lead, option: flagsIn(lead, options).at(-1)?.option } : position;
}

/** The argument that the next operand would fill. */
export function nextArgument({ command, operands }: Position): Argument | undefined {
  const declared = command.registeredArguments;
  return declared[operands.length] ?? declared.findLast(({ variadic }) => variadic);
}

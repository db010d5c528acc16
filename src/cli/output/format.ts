import { type Command, Option } from 'commander';
import { stringifyJson } from '../../base/json.ts';
import { printable } from './style.ts';

export interface FormatFlags {
  output: 'text' | 'json';
}

/** `-o` for Davit's own commands. Helm's have their own formats. */
export function addFormatFlag(command: Command): Command {
  const option = new Option('-o, --output <format>', 'how to print the result');
  return command.addOption(option.choices(['text', 'json']).default('text'));
}

export function printJson(data: unknown): void {
  process.stdout.write(`${stringifyJson(data, 2)}\n`);
}

export function print({ output }: FormatFlags, data: unknown, text: () => string): void {
  if (output === 'json') printJson(data);
  else process.stdout.write(printable(text()));
}

import type { Option } from 'commander';
import type { Invocation } from '../command.ts';
import type { Subject } from './names.ts';
import { findPosition, nextArgument, type Position } from './position.ts';

export interface Candidate {
  word: string;
  about?: string;
}

/** Paths are left to the shell, which knows its user's habits with them. */
interface Offer {
  kind: 'words' | 'files' | 'folders';
  /** What precedes each candidate in the word under the cursor, such as `--output=`. */
  lead: string;
  candidates: Candidate[];
}

type Source = Subject | 'files' | 'folders' | Candidate[];

/** By the name that a definition gives to an argument, or to a flag's value. */
const sources = new Map<string, Source>([
  ...['file', 'files', 'path', 'paths', 'chart', 'catalog'].map((name): [string, Source] => [name, 'files']),
  ['folder', 'folders'],
  ['release', 'releases'],
  ['revision', 'revisions'],
  ['resource', 'resources'],
  ['addon', 'addons'],
  ['installed', 'packages'],
]);

const wordsOf = (words: readonly string[]): Candidate[] => words.map((word) => ({ word }));

function sourceOfFlag({ argChoices, long = '', flags, required, optional }: Option): Source {
  if (argChoices) return wordsOf(argChoices);
  if (!required && !optional) return wordsOf(['true', 'false']);
  if (long.endsWith('-namespace')) return 'namespaces';
  if (long.endsWith('-context')) return 'contexts';
  return sources.get(long === '--revision' ? 'revision' : (/<(\w+)/.exec(flags)?.[1] ?? '')) ?? [];
}

function flagsOf({ command }: Position): Candidate[] {
  const options = command.createHelp().visibleOptions(command);
  return options.map(({ long = '', description }) => ({ word: long, about: description }));
}

function sourceAt(position: Position, current: string): Source {
  const { command, option, operands, lead, takesFlags } = position;
  if (option || lead) return option ? sourceOfFlag(option) : [];
  if (takesFlags && current.startsWith('-')) return flagsOf(position);
  if (command.commands.length > 0) {
    const commands = operands.length > 0 ? [] : command.createHelp().visibleCommands(command);
    return commands.map((one) => ({ word: one.name(), about: one.summary() || one.description() }));
  }
  const argument = nextArgument(position);
  if (!argument) return flagsOf(position);
  if (argument.argChoices) return wordsOf(argument.argChoices);
  // In `template [name] <chart>`, the first word may be the chart.
  const mayBeChart = operands.length === 0 && command.usage().includes('[name] <chart>');
  return sources.get(mayBeChart ? 'chart' : argument.name()) ?? [];
}

/** What may stand in the last of these words, which follow `davit`. */
export async function offerFor(words: readonly string[], invocation: Invocation): Promise<Offer> {
  const current = words.at(-1) ?? '';
  const position = await findPosition(words.slice(0, -1), current, invocation);
  const { lead, option, operands } = position;
  const source = sourceAt(position, current);
  if (source === 'files' || source === 'folders') return { kind: source, lead, candidates: [] };
  const all = Array.isArray(source)
    ? source
    : await (await import('./names.ts')).lookUp(source, position, invocation.env);
  const start = current.slice(lead.length);
  const isRepeat = (word: string): boolean => !option && source !== 'revisions' && operands.includes(word);
  const candidates = all.filter(({ word }) => word.startsWith(start) && !/\p{Cc}/u.test(word) && !isRepeat(word));
  return { kind: 'words', lead, candidates };
}

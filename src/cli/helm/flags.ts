import { type Command, InvalidArgumentError, Option } from 'commander';
import { DavitError } from '../../base/error.ts';
import { addClusterFlags, type ClusterFlags } from '../flags/cluster.ts';

export type Format = 'table' | 'json' | 'yaml';

/** What all of Helm's commands take. */
export interface HelmFlags extends ClusterFlags {
  output?: Format;
  debug?: boolean;
  color?: string;
  colour?: string;
}

/** They tune Helm's own client and caches, and change no result. */
const clientTuning = [
  '--burst-limit <count>',
  '--qps <rate>',
  '--content-cache <folder>',
  '--registry-config <file>',
  '--repository-cache <folder>',
  '--repository-config <file>',
  '--debug',
];

/** Takes flags without listing them in the help. One that the command has already is left as it is. */
export function acceptFlags(command: Command, flags: readonly string[]): Command {
  for (const option of flags.map((flag) => new Option(flag)))
    if (!command.options.some(({ long }) => long === option.long)) command.addOption(option.hideHelp());
  return command;
}

export function unsupported(command: Command, flag: string, hint: string): DavitError {
  return new DavitError('usage', `davit ${command.name()} does not support ${flag}`, { hint });
}

/** Each flag comes with what to do instead. */
export function refuseFlags(command: Command, hints: Record<string, string>): Command {
  for (const [flag, hint] of Object.entries(hints)) {
    const option = new Option(flag).hideHelp();
    command.addOption(option).on(`option:${option.name()}`, () => {
      throw unsupported(command, `--${option.name()}`, hint);
    });
  }
  return command;
}

/** Helm's global flags. Add them last, since a command's own flag of the same name wins. */
export function addGlobalFlags(command: Command): Command {
  for (const flag of ['--color <when>', '--colour <when>'])
    command.addOption(new Option(flag).choices(['never', 'auto', 'always']).hideHelp());
  return acceptFlags(addClusterFlags(command), clientTuning);
}

export function addOutputFlag(command: Command): Command {
  const option = new Option('-o, --output <format>', 'how to print the result');
  return command.addOption(option.choices(['table', 'json', 'yaml']).default('table'));
}

export function addRevisionFlag(command: Command): Command {
  return command.option('--revision <number>', 'the revision to read (default: the newest)', parseWholeNumber);
}

export function parseWholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, zero or more.');
  return Number(text);
}

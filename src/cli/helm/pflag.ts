import { Command, type Option, type ParseOptionsResult } from 'commander';
import { DavitError } from '../../base/error.ts';

/** Before its command is known, any other flag is taken to have a value. */
const leadingSwitches = ['--debug', '--kube-insecure-skip-tls-verify', '-h', '--help', '-V', '--version'];

/** Go's `strconv.ParseBool`. */
export function booleanOf(text: string): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined;
}

/** Turns `-n shop list` into `list -n shop`. */
export function commandFirst(words: readonly string[]): string[] {
  for (let index = 0; index < words.length && words[index] !== '--'; index++) {
    const word = words[index] as string;
    if (!word.startsWith('-')) return [word, ...words.toSpliced(index, 1)];
    if (/^(-\w|--[^=]+)$/.test(word) && !leadingSwitches.includes(word)) index++;
  }
  return [...words];
}

interface Flag {
  name: string;
  option: Option | undefined;
  value: string | undefined;
}

/** One word may hold several short flags, of which the last may have a value: `-qA`, `-ojson`, `-o=json`. */
export function flagsIn(word: string, options: readonly Option[]): Flag[] {
  const isLong = word.startsWith('--');
  const name = isLong ? (word.split('=', 1)[0] as string) : word.slice(0, 2);
  const rest = word.slice(name.length);
  const option = options.find(({ long, short }) => name === long || name === short);
  if (rest === '') return [{ name, option, value: undefined }];
  if (rest.startsWith('=')) return [{ name, option, value: rest.slice(1) }];
  if (!option || option.required) return [{ name, option, value: rest }];
  return [{ name, option, value: undefined }, ...flagsIn(`-${rest}`, options)];
}

function isOn({ name, value = 'true' }: Flag): boolean {
  const meaning = booleanOf(value);
  if (meaning === undefined) throw new DavitError('usage', `${name} takes no value but true or false`);
  return meaning;
}

/** Rewrites words from the syntax of Go's pflag, which Helm uses, to Commander's. */
function translate(words: readonly string[], options: readonly Option[]): string[] {
  const rest = [...words];
  const result: string[] = [];
  const switches = new Set<string>();
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === '--') return [...switches, ...result, word, ...rest];
    if (!/^-\D/.test(word)) {
      result.push(word);
      continue;
    }
    for (const flag of flagsIn(word, options)) {
      const { option, value } = flag;
      const name = option?.long ?? flag.name;
      // The value of a misspelt flag may be a password, so the error must not repeat it.
      if (!option) result.push(name);
      else if (option.required) result.push(name, ...(value === undefined ? rest.splice(0, 1) : [value]));
      else if (option.optional) result.push(`${name}=${value ?? 'true'}`);
      else if (isOn(flag)) switches.add(name);
      else switches.delete(name);
    }
  }
  return [...switches, ...result];
}

/** A switch may be given `=true` or `=false`, an optional value needs its `=`, and flags may precede a subcommand. */
export class PflagCommand extends Command {
  override createCommand(name?: string): Command {
    return new PflagCommand(name);
  }

  override parseOptions(words: string[]): ParseOptionsResult {
    return super.parseOptions(this.commands.length > 0 ? commandFirst(words) : translate(words, this.options));
  }
}

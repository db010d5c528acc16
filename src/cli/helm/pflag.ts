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

/** Rewrites words from the syntax of Go's pflag, which Helm uses, to Commander's, which cannot turn a switch off. */
function translate(words: readonly string[], options: readonly Option[]): { words: string[]; turnedOff: Option[] } {
  const rest = [...words];
  const result: string[] = [];
  const switches = new Map<Option, boolean>();
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === '--') {
      result.push(word, ...rest);
      break;
    }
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
      else switches.set(option, isOn(flag));
    }
  }
  const turned = (on: boolean): Option[] => [...switches.keys()].filter((option) => switches.get(option) === on);
  return {
    words: [...turned(true).flatMap(({ long, short }) => long ?? short ?? []), ...result],
    turnedOff: turned(false),
  };
}

/** A switch may be given `=true` or `=false`, an optional value needs its `=`, and flags may precede a subcommand. */
export class PflagCommand extends Command {
  override createCommand(name?: string): Command {
    return new PflagCommand(name);
  }

  override parseOptions(words: string[]): ParseOptionsResult {
    if (this.commands.length > 0) return super.parseOptions(commandFirst(words));
    const translated = translate(words, this.options);
    // Off is not the same as absent, where a default or a variable would turn the switch on.
    for (const option of translated.turnedOff)
      this.setOptionValueWithSource(option.attributeName(), option.negate, 'cli');
    return super.parseOptions(translated.words);
  }
}

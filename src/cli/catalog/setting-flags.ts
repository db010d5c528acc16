import { type Command, InvalidArgumentError } from 'commander';
import { isSecretField, settingFault } from '../../kinds/package/settings.ts';
import type { Definition } from '../../source/catalog/definition.ts';
import type { PackageSpec, SettingSource } from '../../spec/package.ts';
import { collect } from '../flags/collect.ts';
import { printable } from '../output/style.ts';
import { ask } from './run.ts';

type Assignment = [name: string, text: string];
type Given = Pick<PackageSpec, 'settings' | 'settingsFrom'>;

export interface SettingFlags {
  set?: Assignment[];
  setFrom?: SettingSource[];
  unset?: string[];
}

function parseAssignment(text: string, earlier: Assignment[] = []): Assignment[] {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write it as name=value.');
  return [...earlier, [text.slice(0, at), text.slice(at + 1)]];
}

function parseSource(text: string, earlier: SettingSource[] = []): SettingSource[] {
  const [, name, kind = '', object, key] = /^([^=]+)=(secret|configMap|package)\/([^/]+)\/(.+)$/.exec(text) ?? [];
  if (!name || !key) throw new InvalidArgumentError('Write it as name=secret/NAME/KEY, or with configMap or package.');
  return [...earlier, { name, [kind]: object, key }];
}

export function addSettingFlags(command: Command): Command {
  return command
    .option('--set <name=value>', 'a setting, taken exactly as it is written; may be repeated', parseAssignment)
    .option(
      '--set-from <name=kind/object/key>',
      'a setting kept in a secret, a configMap or another package',
      parseSource,
    )
    .option('--unset <name>', 'return a setting to its default', collect);
}

export function withSettingFlags(given: Given, { set = [], setFrom = [], unset = [] }: SettingFlags): Given {
  const replaced = new Set([...unset, ...set.map(([name]) => name), ...setFrom.map(({ name }) => name)]);
  return {
    settings: Object.fromEntries([...Object.entries(given.settings).filter(([name]) => !replaced.has(name)), ...set]),
    settingsFrom: [...given.settingsFrom.filter(({ name }) => !replaced.has(name)), ...setFrom],
  };
}

/** Asks for each setting that is not given. An empty answer leaves the default, or nothing. */
export async function askSettings({ valueDefinitions }: Definition, given: Given): Promise<Assignment[]> {
  const answers: Assignment[] = [];
  for (const [name, field] of Object.entries(valueDefinitions)) {
    if (Object.hasOwn(given.settings, name) || given.settingsFrom.some((source) => source.name === name)) continue;
    const { metadata, type, options, defaultValue, constraints } = field;
    const about = [metadata?.label, metadata?.description.trim()].filter(Boolean).join(': ');
    if (about) process.stderr.write(printable(`${about}\n`));
    const isRequired = constraints.required === true && defaultValue === undefined;
    const kind = `${type === 'options' ? options.join(', ') : type}${isRequired ? ', required' : ''}`;
    const question = `${name} (${kind})${defaultValue === undefined ? '' : ` [${defaultValue}]`}: `;
    for (;;) {
      const text = await ask(question, isSecretField(name, field));
      const fault = text === '' ? isRequired && 'is required' : settingFault(field, text);
      if (!fault && text !== '') answers.push([name, text]);
      if (!fault) break;
      process.stderr.write(printable(`${name} ${fault}\n`));
    }
  }
  return answers;
}

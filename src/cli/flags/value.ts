import { type Command, Option } from 'commander';
import type { Json, JsonObject } from '../../base/json.ts';
import { applySet, assign, parseAssignments } from '../../chart/set-values.ts';
import { mergeValues, readValues } from '../../chart/values.ts';
import { fromBytes } from '../../go/bytes.ts';
import type { Invocation } from '../command.ts';
import { describeInput, readInput } from '../read-input.ts';
import { collect, collectList } from './collect.ts';

export interface ValueFlags {
  values?: string[];
  set?: string[];
  setString?: string[];
  setFile?: string[];
  setJson?: string[];
  setLiteral?: string[];
}

/** Helm's flags for giving values. */
export function addValueFlags(command: Command): Command {
  const options = [
    new Option('-f, --values <files>', 'values files, URLs, or - for standard input').argParser(collectList),
    new Option('--set <pairs>', 'values, as in a.b=1,list[0]=x').argParser(collect),
    new Option('--set-string <pairs>', 'the same, but every value is text').argParser(collect),
    new Option('--set-file <pairs>', 'values from files, as in config=app.conf').argParser(collect),
    new Option('--set-json <pairs>', 'JSON values, as in a=[1,2], or one JSON object').argParser(collect),
    new Option('--set-literal <pair>', 'one text value, taken as it stands').argParser(collect),
  ];
  for (const option of options) command.addOption(option.helpGroup('Values:'));
  return command;
}

async function contentOf(names: Json, invocation: Invocation): Promise<Json> {
  if (!Array.isArray(names)) return fromBytes(await readInput(names as string, invocation));
  const contents: Json[] = [];
  for (const name of names) contents.push(await contentOf(name, invocation));
  return contents;
}

/** The user's values. As in Helm, the kind of flag decides the order, not its place on the command line. */
export async function readValueFlags(flags: ValueFlags, invocation: Invocation): Promise<JsonObject> {
  let values: JsonObject = {};
  for (const file of flags.values ?? [])
    values = mergeValues(values, readValues(await readInput(file, invocation), describeInput(file)));
  for (const text of flags.setJson ?? []) values = applySet(values, text, '--set-json');
  for (const text of flags.set ?? []) values = applySet(values, text, '--set');
  for (const text of flags.setString ?? []) values = applySet(values, text, '--set-string');
  for (const assignment of (flags.setFile ?? []).flatMap((text) => parseAssignments(text, '--set-file'))) {
    const value = assignment.value === '' ? '' : await contentOf(assignment.value, invocation);
    values = assign(values, { ...assignment, value });
  }
  for (const text of flags.setLiteral ?? []) values = applySet(values, text, '--set-literal');
  return values;
}

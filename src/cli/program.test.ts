import type { Command } from 'commander';
import { beforeAll, describe, expect, it } from 'vitest';
import { invocation, parseCommandLine, pathOf, withDescendants } from '../../test/support/command-lines.ts';
import { commandGroups } from './command-groups.ts';
import { createProgram, subcommandOf } from './program.ts';

const names = commandGroups.flatMap(({ commands }) => commands.flatMap(({ name, hidden }) => (hidden ? [] : name)));

function examplesOf(command: Command): string[] {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const lines = help.split(/^Examples?:$/m)[1]?.match(/^ {2}\S.*/gm) ?? [];
  return lines.flatMap((line) => line.split(/&&|\|/)).map((line) => line.replace(/ [>#] .*/, '').trim());
}

// The commands load nearly all of the source, which is slow on a busy machine.
beforeAll(() => Promise.all(names.map((name) => createProgram(name, invocation))));

it('the overview has examples that parse', async () => {
  const examples = examplesOf(await createProgram(undefined, invocation));
  expect(await Promise.all(examples.map(parseCommandLine))).toEqual(['davit plan', 'davit apply', 'davit upgrade']);
  await expect(parseCommandLine('davit apply -f x --nonsense')).rejects.toThrow('unknown option');
});

describe.each(names)('davit %s', (name) => {
  const commands = async () => withDescendants(subcommandOf(await createProgram(name, invocation), name) as Command);

  it('has examples of itself and of each subcommand, and they parse', async () => {
    for (const command of await commands()) {
      const examples = examplesOf(command).filter((line) => line.startsWith('davit '));
      const reached = await Promise.all(examples.map(parseCommandLine));
      expect(reached, pathOf(command)).toContainEqual(expect.stringMatching(`^${pathOf(command)}\\b`));
    }
  });

  // The first two only serve, and the last prints a script.
  if (['controller', 'ui', 'completion'].includes(name)) return;
  it('takes -o json', async () => {
    for (const command of (await commands()).filter((one) => one.commands.length === 0))
      expect(command.options.find(({ short }) => short === '-o')?.argChoices, pathOf(command)).toContain('json');
  });
});

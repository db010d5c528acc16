import type { Command } from 'commander';
import { readShellLine } from '../../src/cli/completion/shell-line.ts';
import { commandFirst } from '../../src/cli/helm/pflag.ts';
import { createProgram } from '../../src/cli/program.ts';

export const invocation = { env: {}, signal: new AbortController().signal };

export function withDescendants(command: Command): Command[] {
  const visible = command.createHelp().visibleCommands(command);
  return [command, ...visible.filter((one) => command.commands.includes(one)).flatMap(withDescendants)];
}

export function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

/** The command that a `davit` line would run. Its action is left out. */
export async function parseCommandLine(line: string): Promise<string | undefined> {
  const words = commandFirst(readShellLine(line, {}).words.slice(1));
  const program = await createProgram(words[0], invocation);
  let reached: string | undefined;
  for (const command of withDescendants(program)) {
    command.configureOutput({ writeErr: () => {} });
    if (command.commands.length === 0) command.action(() => void (reached = pathOf(command)));
  }
  await program.parseAsync(words, { from: 'user' });
  return reached;
}

import type { Command } from 'commander';

export function addExamples(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `\n  davit ${example}`).join('');
  return command.addHelpText('after', `\nExample${examples.length > 1 ? 's' : ''}:${lines}`);
}

/** For a command that gives `--namespace` a meaning of its own. */
export function describeNamespaceFlag(command: Command, description: string): void {
  for (const option of command.options) if (option.long === '--namespace') option.description = description;
}

import type { Command } from 'commander';
import { removeDeclared } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, type DeclaredFlags, runDeclared } from '../flags/declared.ts';
import { addExamples } from '../help.ts';
import { formatOutcomes } from '../output/outcomes.ts';

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'plan --delete -f releases.yaml && davit delete -f releases.yaml');
  addDeclaredFlags(command).action(async (flags: DeclaredFlags) => {
    await runDeclared(flags, invocation, { operation: removeDeclared, format: formatOutcomes, showsProgress: true });
  });
}

import type { Command } from 'commander';
import { removeDeclared } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, type DeclaredFlags, runDeclared } from '../flags/declared.ts';
import { formatOutcomes } from '../output/outcomes.ts';

export function define(command: Command, invocation: Invocation): void {
  addDeclaredFlags(command)
    .addHelpText('after', '\nExample:\n  davit plan --delete -f releases.yaml && davit delete -f releases.yaml')
    .action(async (flags: DeclaredFlags) => {
      await runDeclared(flags, invocation, { operation: removeDeclared, format: formatOutcomes, showsProgress: true });
    });
}

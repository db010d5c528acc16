import type { Command } from 'commander';
import { applyDeclared } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, type DeclaredFlags, runDeclared } from '../flags/declared.ts';
import { addRecreateFlag } from '../flags/rollout.ts';
import { formatOutcomes } from '../output/outcomes.ts';

export function define(command: Command, invocation: Invocation): void {
  addRecreateFlag(addDeclaredFlags(command))
    .addHelpText('after', '\nExample:\n  davit apply -f releases.yaml')
    .action(async (flags: DeclaredFlags) => {
      await runDeclared(flags, invocation, { operation: applyDeclared, format: formatOutcomes, showsProgress: true });
    });
}

import type { Command } from 'commander';
import { applyDeclared } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, type DeclaredFlags, runDeclared } from '../declared-flags.ts';
import { addRecreateFlag } from '../rollout-flags.ts';
import { formatOutcomes } from '../output/outcomes.ts';

export function define(command: Command, invocation: Invocation): void {
  addRecreateFlag(addDeclaredFlags(command))
    .addHelpText('after', '\nExample:\n  davit apply -f releases.yaml')
    .action(async (flags: DeclaredFlags) => {
      await runDeclared(flags, invocation, { operation: applyDeclared, format: formatOutcomes, showsProgress: true });
    });
}

import type { Command } from 'commander';
import { applyDeclared } from '../../kinds/declared.ts';
import type { Invocation } from '../command.ts';
import { addDeclaredFlags, type DeclaredFlags, runDeclared } from '../flags/declared.ts';
import { addRecreateFlag } from '../flags/rollout.ts';
import { addExamples } from '../help.ts';
import { formatOutcomes } from '../output/outcomes.ts';

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'apply -f releases.yaml');
  addRecreateFlag(addDeclaredFlags(command)).action(async (flags: DeclaredFlags) => {
    await runDeclared(flags, invocation, { operation: applyDeclared, format: formatOutcomes, showsProgress: true });
  });
}

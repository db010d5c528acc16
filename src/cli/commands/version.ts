import type { Command } from 'commander';
import { version } from '../../base/version.ts';
import { acceptFlags } from '../helm/flags.ts';
import { addExamples } from '../help.ts';
import { addFormatFlag, type FormatFlags, print } from '../output/format.ts';

export function define(command: Command): void {
  addExamples(acceptFlags(addFormatFlag(command), ['--short']), 'version -o json').action((flags: FormatFlags) =>
    print(flags, { version, node: process.versions.node }, () => `${version}\n`),
  );
}

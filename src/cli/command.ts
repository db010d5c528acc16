import type { Command } from 'commander';
import type { Environment } from '../base/directories.ts';

/** What the entry point hands to every command. */
export interface Invocation {
  env: Environment;
  /** Aborted by the first Ctrl-C or SIGTERM. Reading it installs the handlers, so other commands die at once. */
  readonly signal: AbortSignal;
}

/** A file in `commands/` is named after its command and exports this, which adds the arguments and the action. */
export interface CommandModule {
  define(command: Command, invocation: Invocation): void;
}

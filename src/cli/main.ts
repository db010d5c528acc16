import { Command, CommanderError } from 'commander';
import { DavitError, describeError } from '../base/error.ts';
import { version } from '../base/version.ts';
import type { CommandModule, Invocation } from './command.ts';
import { commandGroups } from './command-groups.ts';

function createInvocation(): Invocation {
  let interrupted: AbortController | undefined;
  return {
    env: process.env,
    get signal() {
      if (!interrupted) {
        const controller = new AbortController();
        const stop = (): void => {
          if (controller.signal.aborted) process.exit(130);
          controller.abort(new DavitError('interrupted', 'interrupted'));
        };
        process.on('SIGINT', stop).on('SIGTERM', stop);
        interrupted = controller;
      }
      return interrupted.signal;
    },
  };
}

async function run(words: string[]): Promise<void> {
  const program = new Command('davit')
    .description('Bring a Kubernetes cluster to a declared set of Helm releases.')
    .version(version)
    .enablePositionalOptions()
    .exitOverride();
  const invocation = createInvocation();
  const wanted = words[0] === 'help' ? words[1] : words[0];
  for (const { heading, commands } of commandGroups) {
    for (const { name, summary, aliases = [] } of commands) {
      const command = program.command(name).aliases(aliases).summary(summary).description(summary).helpGroup(heading);
      if (wanted === undefined || (name !== wanted && !aliases.includes(wanted))) continue;
      const module: CommandModule = await import(`./commands/${name}.ts`);
      module.define(command, invocation);
    }
  }
  await program.parseAsync(words, { from: 'user' });
}

function report(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode;
    return;
  }
  const detail = process.env.DAVIT_DEBUG && error instanceof Error ? `\n${error.stack}` : '';
  process.stderr.write(`Error: ${describeError(error)}${detail}\n`);
  process.exitCode = 1;
}

// A reader such as `head` may close the pipe early. That must not kill a rollout halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}
run(process.argv.slice(2)).catch(report);

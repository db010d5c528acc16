import { CommanderError } from 'commander';
import { DavitError, describeError } from '../base/error.ts';
import { version } from '../base/version.ts';
import type { CommandModule, Invocation } from './command.ts';
import { commandGroups } from './command-groups.ts';
import { commandFirst, PflagCommand } from './helm/pflag.ts';
import { printable } from './output/style.ts';

const leftToHelm = ['repo', 'registry', 'dependency', 'dep', 'create', 'lint', 'package', 'pull', 'push', 'plugin'];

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

async function run(given: string[]): Promise<void> {
  const words = commandFirst(given[0] === 'help' ? [...given.slice(1), '--help'] : given);
  const program = new PflagCommand('davit')
    .description('Bring a Kubernetes cluster to a declared set of Helm releases.')
    .version(version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(printable(text.replace(/^error:/, 'Error:'))) })
    .exitOverride();
  const invocation = createInvocation();
  const [wanted] = words;
  let isKnown = false;
  for (const { heading, commands } of commandGroups) {
    for (const { name, summary, aliases = [], hidden } of commands) {
      const command = program
        .command(name, { hidden })
        .aliases(aliases)
        .summary(summary)
        .description(summary)
        .helpGroup(heading);
      if (wanted === undefined || (name !== wanted && !aliases.includes(wanted))) continue;
      isKnown = true;
      const module: CommandModule = await import(`./commands/${name}.ts`);
      module.define(command.showHelpAfterError(`See "davit ${name} --help".`), invocation);
    }
  }
  if (wanted !== undefined && leftToHelm.includes(wanted)) {
    const hint = `Use "helm ${wanted}". Davit reads Helm's repositories and registry logins, and fetches dependencies itself.`;
    throw new DavitError('usage', `unknown command '${wanted}'`, { hint });
  }
  // With --help after it, a misspelt command would get the overview in place of a suggestion.
  await program.parseAsync(isKnown || wanted?.startsWith('-') ? words : words.slice(0, 1), { from: 'user' });
}

function report(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode;
    return;
  }
  const detail = process.env.DAVIT_DEBUG && error instanceof Error ? `\n${error.stack}` : '';
  process.stderr.write(printable(`Error: ${describeError(error)}${detail}\n`));
  process.exitCode = 1;
}

// A reader such as `head` may close the pipe early. That must not kill a rollout halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}
process.on('uncaughtException', (error) => {
  report(error);
  process.exit();
});
run(process.argv.slice(2)).catch(report);

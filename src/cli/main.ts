import { CommanderError } from 'commander';
import { DavitError, describeError } from '../base/error.ts';
import type { Invocation } from './command.ts';
import { ignoreClosedPipes } from './output/streams.ts';
import { printable } from './output/style.ts';
import { runProgram } from './program.ts';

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

function report(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode;
    return;
  }
  const detail = process.env.DAVIT_DEBUG && error instanceof Error ? `\n${error.stack}` : '';
  process.stderr.write(printable(`Error: ${describeError(error)}${detail}\n`));
  process.exitCode = 1;
}

ignoreClosedPipes();
process.on('uncaughtException', (error) => {
  report(error);
  process.exit();
});
runProgram(process.argv.slice(2), createInvocation()).catch(report);

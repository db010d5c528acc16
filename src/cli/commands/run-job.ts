import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { describeError } from '../../base/error.ts';
import { stringifyJson } from '../../base/json.ts';
import { failureOf } from '../../graph/converge.ts';
import { refusedExitCode } from '../../graph/runners/job/manifest.ts';
import { decodeOrder } from '../../graph/runners/job/order.ts';
import { encodeReport } from '../../graph/runners/job/report.ts';
import { carryOut, type WorkOptions } from '../../graph/runners/job/work.ts';
import { inSession } from '../../release/session.ts';
import type { ReleaseResult } from '../../release/types.ts';
import { loadLocalChart } from '../../source/local.ts';
import type { Invocation } from '../command.ts';
import { withConnection } from '../flags/cluster.ts';
import { startProgress } from '../output/progress.ts';
import { printable } from '../output/style.ts';

interface Flags {
  order: string;
  chart?: string;
  report: string;
}

const writingPhases = new Set(['hook', 'applying', 'rolling-back', 'deleting']);
/** Another pod may get past these, though nothing was written. */
const passingCodes = new Set(['interrupted', 'timeout', 'unreachable', 'internal']);

async function work(flags: Flags, { env, signal }: Invocation, onProgress: WorkOptions['onProgress']) {
  const count = readdirSync(flags.order).filter((name) => /^\d+$/.test(name)).length;
  const order = decodeOrder(Array.from({ length: count }, (_, index) => readFileSync(join(flags.order, `${index}`))));
  const { chart: path } = flags;
  const loadCopiedChart = path ? () => loadLocalChart(path) : undefined;
  return withConnection({}, env, (kube) =>
    inSession(kube, (session) => carryOut(session, order, { signal, onProgress, loadCopiedChart })),
  );
}

async function run(flags: Flags, invocation: Invocation): Promise<void> {
  const progress = startProgress(invocation.env);
  let hasWritten = false;
  let result: ReleaseResult;
  try {
    result = await work(flags, invocation, (event) => {
      hasWritten ||= writingPhases.has(event.phase);
      progress.show(event);
    });
  } catch (error) {
    const failure = failureOf(error);
    writeFileSync(flags.report, encodeReport({ failure }));
    process.stderr.write(printable(`Error: ${describeError(error)}\n`));
    process.exitCode = hasWritten || passingCodes.has(failure.code) ? 1 : refusedExitCode;
    return;
  } finally {
    progress.end();
  }
  writeFileSync(flags.report, encodeReport({ result }));
  process.stdout.write(`${stringifyJson(result)}\n`);
}

export function define(command: Command, invocation: Invocation): void {
  command
    .requiredOption('--order <folder>', "where the Job's Secrets are mounted")
    .option('--chart <path>', 'the chart that was copied out of an image')
    .option('--report <file>', 'where to write the outcome', '/dev/termination-log')
    .action((flags: Flags) => run(flags, invocation));
}

import { type Command, InvalidArgumentError } from 'commander';
import type { Kube } from '../../kube/types.ts';
import { type TestResult, testRelease } from '../../release/chart-tests.ts';
import { readRevision } from '../../release/inspect/revisions.ts';
import type { Invocation } from '../command.ts';
import { collectList } from '../flags/collect.ts';
import { withRelease } from '../helm/connection.ts';
import { acceptFlags, addGlobalFlags, addOutputFlag } from '../helm/flags.ts';
import { shown } from '../helm/print.ts';
import { printRelease } from '../helm/release-output.ts';
import { addTimeoutFlag, operate, type RunFlags } from '../helm/run-flags.ts';
import { addExamples } from '../help.ts';

interface Filter {
  only: string[];
  except: string[];
}

interface TestFlags extends RunFlags {
  filter?: Filter;
  logs?: boolean;
}

function collectFilter(text: string, filter: Filter = { only: [], except: [] }): Filter {
  for (const item of collectList(text)) {
    const [, negation, name] = /^(!\s?)?name=(.*)$/.exec(item) ?? [];
    if (name === undefined) throw new InvalidArgumentError('Write it as name=TEST or !name=TEST.');
    (negation ? filter.except : filter.only).push(name);
  }
  return filter;
}

function formatLogs(logs: TestResult['logs']): string {
  const sections = logs.map(({ pod, container, text }) => {
    const hasSiblings = logs.some((other) => other.pod === pod && other.container !== container);
    return `POD LOGS: ${pod}${hasSiblings ? ` (${container})` : ''}\n${text}\n`;
  });
  return shown(`\n${sections.join('')}`);
}

async function test(kube: Kube, name: string, flags: TestFlags, invocation: Invocation): Promise<void> {
  const release = { name, namespace: kube.namespace };
  const { revision, logs, failure } = await operate(kube, flags, invocation, (session, options) =>
    testRelease(session, release, { ...options, ...flags.filter, logs: flags.logs }),
  );
  const tested = await readRevision(kube, release, { revision });
  await printRelease(tested, { kube, flags: { ...flags, hideNotes: true }, env: invocation.env });
  if (flags.logs) (flags.output === 'table' ? process.stdout : process.stderr).write(formatLogs(logs));
  if (failure) throw failure;
}

export function define(command: Command, invocation: Invocation): void {
  command
    .argument('<release>', 'the name of the release')
    .option('--filter <tests>', 'which tests to run, as in name=a,name=b or !name=c', collectFilter)
    .option('--logs', "print the logs of the tests' pods");
  acceptFlags(addGlobalFlags(addOutputFlag(addTimeoutFlag(command))), ['--hide-notes']);
  addExamples(command, 'test web -n shop --logs');
  command.action((name: string, flags: TestFlags) =>
    withRelease(name, flags, invocation.env, (kube) => test(kube, name, flags, invocation)),
  );
}

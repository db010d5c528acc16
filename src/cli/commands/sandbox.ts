import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { defaultSandboxDirectory } from '../../sandbox/folder.ts';
import { kubeletReadyLine, type Sandbox, startSandbox, stopSandbox } from '../../sandbox/sandbox.ts';
import { shellWord } from '../../sandbox/shell-word.ts';
import type { Invocation } from '../command.ts';
import { addExamples } from '../help.ts';
import { addFormatFlag, type FormatFlags, print } from '../output/format.ts';

interface Options extends FormatFlags {
  dir: string;
}

const noContainers = 'No container runs in the sandbox: a stand-in kubelet only reports pods as running.';

function describe({ alreadyRunning, server, kubeconfig }: Sandbox): string {
  return [
    `The sandbox is ${alreadyRunning ? 'already ' : ''}running at ${server}.`,
    noContainers,
    '',
    'To use it with davit, helm or kubectl:',
    `  export KUBECONFIG=${shellWord(kubeconfig)}`,
  ].join('\n');
}

function progress(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function define(command: Command, invocation: Invocation): void {
  const { env } = invocation;
  addExamples(command, 'sandbox up', 'sandbox down');
  const subcommand = (name: string, description: string): Command =>
    addExamples(addFormatFlag(command.command(name)), `sandbox ${name}`, `sandbox ${name} --dir ./lab`)
      .description(description)
      .option('--dir <folder>', "where the sandbox's kubeconfig, data and logs are", defaultSandboxDirectory(env));

  subcommand('up', `Start etcd, kube-apiserver and kube-controller-manager. ${noContainers}`).action(
    async (options: Options) => {
      const sandbox = await startSandbox({
        directory: options.dir,
        davit: realpathSync(process.argv[1] as string),
        env,
        signal: invocation.signal,
        onProgress: progress,
      });
      print(options, { ...sandbox, runsContainers: false }, () => `${describe(sandbox)}\n`);
    },
  );

  subcommand('down', 'Stop the sandbox and delete everything in it').action(async (options: Options) => {
    const directory = resolve(options.dir);
    const removed = await stopSandbox(directory, invocation.signal);
    const text = removed ? 'The sandbox is stopped and its data is deleted.' : `There is no sandbox in ${directory}.`;
    print(options, { directory, removed }, () => `${text}\n`);
  });

  command
    .command('kubelet', { hidden: true })
    .requiredOption('--dir <folder>')
    .action(async ({ dir }: Options) => {
      const { runKubelet } = await import('../../sandbox/kubelet/run.ts');
      await runKubelet({
        directory: dir,
        signal: invocation.signal,
        log: progress,
        onReady: () => progress(kubeletReadyLine),
      });
    });
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import type { Environment } from '../../base/directories.ts';
import { loadKubeconfig } from '../../kube/kubeconfig.ts';
import { catalogReferenceOf } from '../catalog/flags.ts';
import type { Invocation } from '../command.ts';
import { parsePort } from '../flags/address.ts';
import { addClusterFlags, type ClusterFlags, clusterChoiceOf, withConnection } from '../flags/cluster.ts';
import { collect } from '../flags/collect.ts';
import { addExamples, describeNamespaceFlag } from '../help.ts';
import { printable } from '../output/style.ts';

interface UiFlags extends ClusterFlags {
  port?: number;
  open: boolean;
  catalog?: string[];
}

const openers: Partial<Record<NodeJS.Platform, string>> = { darwin: 'open', win32: 'explorer' };

function openBrowser(url: string, env: Environment): void {
  const sayWhy = (): boolean => process.stderr.write('No browser could be opened. Open the address above in one.\n');
  const opener = env.BROWSER || openers[process.platform] || ((env.DISPLAY || env.WAYLAND_DISPLAY) && 'xdg-open');
  if (opener) spawn(opener, [url], { stdio: 'ignore', detached: true }).on('error', sayWhy).unref();
  else sayWhy();
}

async function serve(flags: UiFlags, { env, signal }: Invocation): Promise<void> {
  const { startDashboard } = await import('../../dashboard/dashboard.ts');
  await withConnection(flags, env, async (kube) => {
    const { context, kubeconfig } = clusterChoiceOf(flags, env);
    const dashboard = await startDashboard({
      kube,
      env,
      contextName: context || loadKubeconfig(env, kubeconfig).currentContext,
      onlyNamespace: flags.namespace,
      catalogs: (flags.catalog ?? []).flatMap((text) => catalogReferenceOf(text) ?? []),
      pageFolder: join(dirname(realpathSync(process.argv[1] as string)), 'web'),
      port: flags.port ?? 0,
    });
    process.stdout.write(`${dashboard.url}\n`);
    process.stderr.write('Whoever has this address, on this machine, acts with your rights. Press Ctrl-C to stop.\n');
    if (flags.open && process.stdout.isTTY) openBrowser(dashboard.oneTimeUrl, env);
    if (!signal.aborted) await once(signal, 'abort');
    for (const { title } of dashboard.running()) {
      process.stderr.write(printable(`Interrupted: ${title}. The same action again finishes it.\n`));
      process.exitCode = 1;
    }
    await dashboard.stop();
  });
}

export function define(command: Command, invocation: Invocation): void {
  command
    .option('--port <number>', 'the port on 127.0.0.1 (default: any free one)', parsePort)
    .option('--no-open', 'open no browser, even on a terminal')
    .option(
      '--catalog <catalog>',
      "a URL, a folder or a Catalog's name, to offer beside the cluster's; may be repeated",
      collect,
    );
  addClusterFlags(command);
  describeNamespaceFlag(command, 'show only this namespace (default: all that you may see)');
  addExamples(command, 'ui', 'ui -n shop --port 8080 --no-open', 'ui --catalog examples/catalog');
  command.action((flags: UiFlags) => serve(flags, invocation));
}

import { once } from 'node:events';
import type { Command } from 'commander';
import { DavitError, messageOf } from '../../base/error.ts';
import { entrancesToOpen, forwardEntrance } from '../../kinds/app/access/open.ts';
import { readAppRecord } from '../../kinds/app/record.ts';
import type { Workspace } from '../../kinds/package/by-name.ts';
import { entrypointsOf, type Forward, forwardEntrypoint } from '../../kinds/package/entrypoints.ts';
import type { ForwardOptions } from '../../kube/service-forward.ts';
import type { CatalogFlags } from '../catalog/flags.ts';
import { inWorkspace } from '../catalog/workspace.ts';
import type { Invocation } from '../command.ts';
import { parsePort } from '../flags/address.ts';
import { addClusterFlags } from '../flags/cluster.ts';
import { addExamples } from '../help.ts';
import { addFormatFlag, print } from '../output/format.ts';
import { printWarning } from '../output/style.ts';

type Opener = (options: ForwardOptions) => Promise<Forward>;

async function openersOf({ session, ledger, references }: Workspace, name: string, wanted?: string): Promise<Opener[]> {
  const { kube } = session;
  const { namespace, signal } = references;
  const app = (await readAppRecord(kube, { namespace, name }, signal))?.current;
  if (app)
    return entrancesToOpen(name, app.access, wanted).map((one) => (options) => forwardEntrance(kube, one, options));
  const record = await ledger.named({ namespace, name });
  if (record)
    return entrypointsOf(record, wanted).map((one) => (options) => forwardEntrypoint(kube, record, one, options));
  throw new DavitError(
    'package-not-installed',
    `no App or package ${name} is installed in the namespace ${namespace}`,
    {
      hint: 'Name the namespace of its App or Package resource with -n.',
    },
  );
}

/** One that is not ready does not keep the others closed. */
async function openAll(openers: readonly Opener[], options: ForwardOptions): Promise<Forward[]> {
  const outcomes = await Promise.allSettled(openers.map((open) => open(options)));
  const failures = outcomes.flatMap((outcome): unknown[] => (outcome.status === 'rejected' ? [outcome.reason] : []));
  if (failures.length === outcomes.length) throw failures[0];
  for (const failure of failures) options.onError(failure);
  return outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'open guestbook --port 8080');
  command
    .argument('<installed>', 'an installed App or package')
    .argument('[entrypoint]', "an App's entrance or a package's entrypoint (default: all of them)")
    .option('--port <number>', "the local port, 0 for any free one (default: the entrypoint's)", parsePort);
  addClusterFlags(addFormatFlag(command)).action(
    (name: string, wanted: string | undefined, flags: CatalogFlags & { port?: number }) =>
      inWorkspace(flags, invocation, async (workspace) => {
        const openers = await openersOf(workspace, name, wanted);
        if (flags.port && openers.length > 1) throw new DavitError('usage', '--port needs the name of one entrypoint');
        const ended = new AbortController();
        const signal = AbortSignal.any([invocation.signal, ended.signal]);
        const options = { port: flags.port, signal, onError: (error: unknown) => printWarning(messageOf(error)) };
        try {
          const forwards = await openAll(openers, options);
          print(flags, forwards, () =>
            forwards.map((one) => `${one.url} -> ${one.namespace}/${one.service}:${one.port}\n`).join(''),
          );
          process.stderr.write('Press Ctrl-C to stop.\n');
          if (!signal.aborted) await once(signal, 'abort');
        } finally {
          ended.abort();
        }
      }),
  );
}

import { once } from 'node:events';
import { type Command, InvalidArgumentError } from 'commander';
import { DavitError, messageOf } from '../../base/error.ts';
import { entrypointsOf, type Forward, forwardEntrypoint } from '../../kinds/package/entrypoints.ts';
import type { CatalogFlags } from '../catalog/flags.ts';
import { installedPackage, inWorkspace } from '../catalog/workspace.ts';
import { addClusterFlags } from '../cluster-flags.ts';
import type { Invocation } from '../command.ts';
import { warn } from '../helm/print.ts';
import { addFormatFlag, print } from '../output/format.ts';

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 65535.');
}

export function define(command: Command, invocation: Invocation): void {
  command
    .argument('<name>', 'an installed package')
    .argument('[entrypoint]', 'default: all of them')
    .option('--port <number>', "the local port, 0 for any free one (default: the entrypoint's)", parsePort);
  addClusterFlags(addFormatFlag(command))
    .addHelpText('after', '\nExample:\n  davit open guestbook --port 8080')
    .action((name: string, wanted: string | undefined, flags: CatalogFlags & { port?: number }) =>
      inWorkspace(flags, invocation, async (workspace) => {
        const record = await installedPackage(workspace, name);
        const entrypoints = entrypointsOf(record, wanted);
        if (flags.port && entrypoints.length > 1)
          throw new DavitError('usage', '--port needs the name of one entrypoint');
        const ended = new AbortController();
        const signal = AbortSignal.any([invocation.signal, ended.signal]);
        const options = { port: flags.port, signal, onError: (error: unknown) => warn(messageOf(error)) };
        try {
          const forwards: Forward[] = [];
          for (const one of entrypoints)
            forwards.push(await forwardEntrypoint(workspace.session.kube, record, one, options));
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

import type { Command } from 'commander';
import { stringifyJson } from '../../base/json.ts';
import { offlineApiVersions } from '../../chart/objects/capabilities.ts';
import { printRendered } from '../../chart/print.ts';
import { toBytes } from '../../go/bytes.ts';
import { type RenderedRelease, renderDeclared } from '../../kinds/render.ts';
import { addClusterFlags, offlineNamespace } from '../cluster-flags.ts';
import type { Invocation } from '../command.ts';
import { addFileFlags, type FileFlags, readFlaggedFiles, refuseDuplicates, sourcesOf } from '../declared-flags.ts';
import { printable } from '../output/style.ts';
import { collectList } from '../value-flags.ts';

interface RenderFlags extends FileFlags {
  kubeVersion?: string;
  apiVersions?: string[];
  includeCrds?: boolean;
}

function asJson({ name, namespace, rendered }: RenderedRelease): object {
  const { documents, hooks, crds, notes, warnings } = rendered;
  return { name, namespace, objects: documents.flatMap(({ object }) => object ?? []), hooks, crds, notes, warnings };
}

async function run(flags: RenderFlags, invocation: Invocation): Promise<void> {
  const declared = await readFlaggedFiles(flags.filename, flags, invocation.env);
  const namespace = offlineNamespace(flags, invocation.env) ?? 'default';
  refuseDuplicates(declared, namespace);
  const apiVersions = [...offlineApiVersions(), ...(flags.apiVersions ?? [])];
  const { releases, warnings } = await renderDeclared(declared, {
    ...sourcesOf(flags, invocation),
    namespace,
    kubeVersion: flags.kubeVersion,
    apiVersions,
  });
  for (const warning of warnings) process.stderr.write(printable(`Warning: ${warning}\n`));
  if (flags.output === 'json') process.stdout.write(`${stringifyJson({ releases: releases.map(asJson) }, 2)}\n`);
  else process.stdout.write(toBytes(releases.map(({ rendered }) => printRendered(rendered, flags)).join('')));
}

export function define(command: Command, invocation: Invocation): void {
  addFileFlags(command)
    .option('--kube-version <version>', 'the Kubernetes version that templates see')
    .option('-a, --api-versions <list>', 'further entries for .Capabilities.APIVersions', collectList)
    .option('--include-crds', 'also print the files under crds/');
  addClusterFlags(command)
    .addHelpText('after', '\nExample:\n  davit render -f releases.yaml --kube-version 1.34.3')
    .action((flags: RenderFlags) => run(flags, invocation));
}

import type { Command } from 'commander';
import { offlineApiVersions } from '../../chart/objects/capabilities.ts';
import { printRendered } from '../../chart/print.ts';
import { toBytes } from '../../go/bytes.ts';
import { renderDeclared } from '../../kinds/render.ts';
import type { Invocation } from '../command.ts';
import { addClusterFlags, offlineNamespace } from '../flags/cluster.ts';
import { collectList } from '../flags/collect.ts';
import { addFileFlags, type FileFlags, readFlaggedFiles, refuseDuplicates, sourcesOf } from '../flags/declared.ts';
import { addExamples } from '../help.ts';
import { printJson } from '../output/format.ts';
import { renderedJson } from '../output/rendered.ts';
import { printWarning } from '../output/style.ts';

interface RenderFlags extends FileFlags {
  kubeVersion?: string;
  apiVersions?: string[];
  includeCrds?: boolean;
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
  for (const warning of warnings) printWarning(warning);
  if (flags.output === 'json') printJson({ releases: releases.map(renderedJson) });
  else process.stdout.write(toBytes(releases.map(({ rendered }) => printRendered(rendered, flags)).join('')));
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'render -f releases.yaml --kube-version 1.34.3');
  addFileFlags(command)
    .option('--kube-version <version>', 'the Kubernetes version that templates see')
    .option('-a, --api-versions <list>', 'further entries for .Capabilities.APIVersions', collectList)
    .option('--include-crds', 'also print the files under crds/');
  addClusterFlags(command).action((flags: RenderFlags) => run(flags, invocation));
}

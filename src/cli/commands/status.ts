import type { Command } from 'commander';
import type { Environment } from '../../base/directories.ts';
import type { Kube } from '../../kube/types.ts';
import { readRevision } from '../../release/inspect/revisions.ts';
import { readLiveObjects } from '../../release/inspect/objects.ts';
import { maskInfo, maskRecord, secretsOf } from '../../release/inspect/masking.ts';
import type { Invocation } from '../command.ts';
import { withRelease } from '../helm/connection.ts';
import { acceptFlags, addGlobalFlags, addOutputFlag, addRevisionFlag, type HelmFlags } from '../helm/flags.ts';
import { painterOf, printResult } from '../helm/print.ts';
import { formatRelease, noteMaskedNotes, releaseJson } from '../helm/release-output.ts';
import { formatResources, resourcesJson } from '../helm/resources.ts';
import { addExamples } from '../help.ts';

interface StatusFlags extends HelmFlags {
  revision?: number;
}

async function showRelease(kube: Kube, name: string, flags: StatusFlags, env: Environment): Promise<void> {
  const revision = await readRevision(kube, { name, namespace: kube.namespace }, { revision: flags.revision });
  const [objects, secrets] = await Promise.all([readLiveObjects(kube, revision.record), secretsOf([revision], kube)]);
  for (const { object } of objects) secrets.addObject(object);
  const record = flags.output === 'table' ? maskInfo(revision.record, secrets) : maskRecord(revision, secrets);
  const json = releaseJson(record);
  const info = { ...json.info, resources: resourcesJson(objects, secrets) };
  await printResult(flags, { ...json, info, chart: undefined }, () =>
    formatRelease(record, { resources: formatResources(objects, secrets), notes: true }, painterOf(flags, env)),
  );
  noteMaskedNotes(revision.record, record);
}

export function define(command: Command, invocation: Invocation): void {
  const { env } = invocation;
  addGlobalFlags(
    addOutputFlag(addRevisionFlag(command.argument('<release>', 'the name of the release, or stack/NAME'))),
  );
  addExamples(
    acceptFlags(command, ['--show-desc', '--show-resources']),
    'status web -n shop',
    'status stack/shop -n shop',
  );
  command.action((name: string, flags: StatusFlags) =>
    withRelease(name, flags, env, async (kube) =>
      name.includes('/')
        ? (await import('../stack-commands.ts')).showStack(kube, name, flags, invocation)
        : showRelease(kube, name, flags, env),
    ),
  );
}

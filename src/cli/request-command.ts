import type { Command } from 'commander';
import { DavitError } from '../base/error.ts';
import { mapLimited } from '../base/limit.ts';
import { awaitVerdict, findResource, type Request, sendRequest } from '../kinds/requests.ts';
import { describeRef, refOf } from '../kube/refs.ts';
import type { Invocation } from './command.ts';
import { addClusterFlags, type ClusterFlags, withConnection } from './flags/cluster.ts';
import { parseTimeout } from './flags/rollout.ts';
import { addExamples } from './help.ts';
import { addFormatFlag, type FormatFlags, print } from './output/format.ts';

interface Flags extends ClusterFlags, FormatFlags {
  wait?: boolean;
  timeout?: number;
}

const doneWords: Record<Request, string> = { suspend: 'suspended', resume: 'resumed', reconcile: 'asked to reconcile' };

/** `suspend`, `resume` and `reconcile`: each changes resources in the cluster, and can wait for the controller's answer. */
export function defineRequest(command: Command, invocation: Invocation, request: Request): void {
  addExamples(command, `${request} web -n shop`, `${request} stack/shop -n shop --wait`)
    .argument('<resource...>', 'a name, or kind/name such as release/web')
    .option('--wait', 'wait until the controller has acted, and fail if that fails')
    .option('--timeout <duration>', 'how long to wait (default: 5m)', parseTimeout);
  addClusterFlags(addFormatFlag(command)).action(async (words: string[], flags: Flags) => {
    const { env, signal } = invocation;
    await withConnection(flags, env, async (kube) => {
      const resources = await mapLimited(words, 16, (word) => findResource(kube, word, signal));
      const sent = await mapLimited(resources, 16, async (resource) => sendRequest(kube, resource, request, signal));
      const results = await mapLimited(sent, 16, async (resource) => ({
        ...refOf(resource),
        ready: flags.wait ? await awaitVerdict(kube, resource, flags.timeout ?? 300_000, signal) : undefined,
      }));
      const failed = results.filter(({ ready }) => ready?.status === 'False');
      const lines = results
        .filter((result) => !failed.includes(result))
        .map(
          (result) =>
            `${describeRef(result)}: ${result.ready?.status === 'True' ? result.ready.message : doneWords[request]}\n`,
        );
      print(flags, results, () => lines.join(''));
      const failures = failed.map((result) => `${describeRef(result)} is not ready: ${result.ready?.message}`);
      if (failures.length > 0) throw new DavitError('not-ready', failures.join('\n'));
    });
  });
}

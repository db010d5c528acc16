import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import { textAt, valueAt } from '../../base/json.ts';
import { askController, findApp } from '../../kinds/app/ask-controller.ts';
import { readStatus } from '../../controller/status.ts';
import { accessNotes } from '../../kinds/app/access/notes.ts';
import { type AppCommand, appNotFound, checkApp, commandApp } from '../../kinds/app/by-name.ts';
import { type AppRecord, listAppRecords, readAppRecord } from '../../kinds/app/record.ts';
import { listApps, summaryOf } from '../../kinds/app/status.ts';
import { leavingParts, refuseIfNeeded } from '../../kinds/app/uninstall.ts';
import type { DeclaredResult } from '../../kinds/declared.ts';
import type { References } from '../../kinds/references.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { KubeObject } from '../../kube/types.ts';
import { inSession, type Session } from '../../release/session.ts';
import { type ReleaseResult, releaseKey } from '../../release/types.ts';
import { createChartStore } from '../../source/store.ts';
import type { Invocation } from '../command.ts';
import { addClusterFlags, type ClusterFlags, withConnection } from '../flags/cluster.ts';
import { parseTimeout } from '../flags/rollout.ts';
import { addExamples } from '../help.ts';
import { addFormatFlag, type FormatFlags, print } from '../output/format.ts';
import { formatOutcomes, reportFailures, resultOf } from '../output/outcomes.ts';
import { startProgress } from '../output/progress.ts';
import { alignColumns } from '../output/style.ts';

interface Flags extends ClusterFlags, FormatFlags {
  allNamespaces?: boolean;
  all?: boolean;
  timeout?: number;
  deleteData?: boolean;
  shared?: boolean;
}

const controllerPatienceMs = 30 * 60_000;

const summaries: Record<AppCommand, string> = {
  stop: 'Scale an App to zero, keeping its data and its replica counts',
  resume: 'Start a stopped App again, with the replica counts that it had',
  rollback: 'Return an App to its version and settings before the last change',
  cancel: 'Undo the install or upgrade that is under way, or that a killed run has left',
  uninstall: 'Uninstall an App, keeping its data',
};

async function withSession(
  flags: Flags,
  { env, signal }: Invocation,
  task: (session: Session, references: References) => Promise<void>,
): Promise<void> {
  return withConnection(flags, env, (kube) =>
    inSession(kube, (session) => {
      // None of these commands reads a chart or a file.
      const files = { charts: createChartStore({ env }), locate: (path: string) => path, readFile: () => undefined };
      return task(session, { ...files, namespace: kube.namespace, read: session.read, signal });
    }),
  );
}

/** Rights on the resource are enough for an App of a controller, and rights on Secrets for any other. */
async function find(
  { kube }: Session,
  name: string,
  signal: AbortSignal,
): Promise<{ record?: AppRecord; object?: KubeObject }> {
  const place = { namespace: kube.namespace, name };
  const refusals: unknown[] = [];
  const unlessRefused = (error: unknown): undefined => {
    if (!hasStatus(error, 403)) throw error;
    refusals.push(error);
  };
  const [record, object] = await Promise.all([
    readAppRecord(kube, place, signal).catch(unlessRefused),
    findApp(kube, name, signal).catch(unlessRefused),
  ]);
  if (!record && !object) throw refusals[0] ?? (await appNotFound(kube, place, signal));
  return { record, object };
}

function list(flags: Flags, invocation: Invocation): Promise<void> {
  return withSession(flags, invocation, async ({ kube }, { signal }) => {
    const found = await listApps(kube, { namespace: flags.allNamespaces ? undefined : kube.namespace, signal });
    const apps = found.filter(({ state, releases }) => flags.all || state !== 'uninstalled' || releases.length > 0);
    const rows = apps.map(({ name, namespace, app, owner, version, state, releases, entrances }) => [
      name,
      namespace,
      app,
      owner,
      version,
      state === 'uninstalled' && releases.length > 0 ? 'shared server only' : state,
      entrances.find(({ unexposed }) => !unexposed)?.url ?? '',
    ]);
    print(flags, apps, () => alignColumns([['NAME', 'NAMESPACE', 'APP', 'OWNER', 'VERSION', 'STATE', 'URL'], ...rows]));
  });
}

function status(name: string, flags: Flags, invocation: Invocation): Promise<void> {
  return withSession(flags, invocation, async (session, references) => {
    const { record, object } = await find(session, name, invocation.signal);
    const ready = object && readStatus(object).conditions.find(({ type }) => type === 'Ready');
    const problems = record ? await checkApp(session, record, references) : [];
    const { namespace } = references;
    const summary = record
      ? summaryOf(record)
      : { name, namespace, state: textAt(object, 'status', 'state') ?? 'uninstalled' };
    const sections: Record<string, (string | undefined)[]> = {
      App: [releaseKey(summary)],
      Chart: ['app' in summary ? `${summary.app} ${summary.version}, for ${summary.owner}` : undefined],
      State: [summary.state, 'message' in summary ? summary.message : undefined],
      Controller: [ready && `${ready.reason}: ${ready.message}`],
      'Not ready': problems,
      Releases:
        'releases' in summary ? summary.releases.map((one) => `${releaseKey(one)}, revision ${one.revision}`) : [],
      Access: record?.current ? accessNotes(record.current.access, `${name} -n ${namespace}`) : [],
      Provisions: record?.current?.provisions.map(({ title }) => title) ?? [],
      Kept: [
        ...(record?.kept.namespaces.map((one) => `the namespace ${one}`) ?? []),
        ...(record?.kept.provisions.map(({ title }) => `the data of ${title}`) ?? []),
      ],
    };
    const rows = Object.entries(sections).flatMap(([heading, texts]) =>
      texts.flatMap((text) => text?.split('\n') ?? []).map((line, index) => [index === 0 ? `${heading}:` : '', line]),
    );
    print(flags, { ...summary, problems, ready }, () => alignColumns(rows));
  });
}

function act(name: string, command: AppCommand, flags: Flags, invocation: Invocation): Promise<void> {
  const { signal, env } = invocation;
  const removal = { deleteData: flags.deleteData === true, deleteShared: flags.shared === true };
  return withSession(flags, invocation, async (session, references) => {
    const { record, object } = await find(session, name, signal);
    const ref = { kind: 'App', name, namespace: references.namespace };
    let result: DeclaredResult<ReleaseResult>;
    if (object && valueAt(object, 'spec', 'suspend') !== true) {
      // A deletion cannot be taken back, so what the controller would refuse is refused before it.
      if (record && command === 'uninstall')
        refuseIfNeeded(
          record,
          await listAppRecords(session.kube, ref.namespace, signal),
          leavingParts(record, removal),
        );
      const timeoutMs = flags.timeout ?? controllerPatienceMs;
      const message = await askController(session, object, command, { removal, timeoutMs, signal });
      result = { resources: [{ ...ref, status: 'succeeded', details: { message } }], releases: [] };
    } else if (record) {
      const progress = startProgress(env);
      const options = {
        references,
        removal,
        signal,
        onProgress: progress.show,
        overrides: { timeoutMs: flags.timeout },
      };
      result = resultOf(ref, await commandApp(session, record, command, options).finally(() => progress.end()));
    } else throw new DavitError('suspended', `the App ${releaseKey(ref)} is suspended, and has nothing installed`);
    print(flags, result, () => formatOutcomes(result));
    reportFailures(result);
  });
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'app list -A', 'app stop notes -n davit-system');
  const add = (name: string, description: string, ...examples: string[]): Command =>
    addFormatFlag(addExamples(command.command(name), ...examples).description(description));
  addClusterFlags(
    add('list', 'List the Apps with their states and addresses', 'app list -A')
      .option('-A, --all-namespaces', 'list those of every namespace')
      .option('-a, --all', 'also list those that are uninstalled and have left data'),
  ).action((flags: Flags) => list(flags, invocation));
  addClusterFlags(
    add('status', 'Show the state of an App, and what keeps it from running', 'app status notes -n davit-system'),
  )
    .argument('<name>', 'the name of an App')
    .action((name: string, flags: Flags) => status(name, flags, invocation));
  for (const [name, summary] of Object.entries(summaries)) {
    const action = add(name, summary, `app ${name} notes -n davit-system`)
      .argument('<name>', 'the name of an App')
      .option('--timeout <duration>', "how long to wait, in place of the App's timeout", parseTimeout);
    if (name === 'uninstall')
      action
        .option(
          '--delete-data',
          'also delete its claims, namespaces, folders and databases, even after an earlier uninstall',
        )
        .option('--shared', 'also remove its shared server, unless other Apps need it');
    addClusterFlags(action).action((app: string, flags: Flags) => act(app, name as AppCommand, flags, invocation));
  }
}

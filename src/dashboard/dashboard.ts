import { once, setMaxListeners } from 'node:events';
import type { Environment } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import type { CatalogReference } from '../kinds/package/catalogs.ts';
import type { Kube } from '../kube/types.ts';
import { Operations } from './actions/operations.ts';
import type { LiveEvent, Operation, Place, Routes } from './api.ts';
import { Shelves } from './catalogs.ts';
import type { Context } from './context.ts';
import { type Exchange, type Handler, type Listener, listen } from './http.ts';
import { parseInput } from './inputs.ts';
import { Overview } from './overview/overview.ts';
import { releaseDrift, releaseObjects } from './release/objects.ts';
import { type OpenRelease, ReleaseReader } from './release/reader.ts';
import { releaseDetail, revisionDetail, revisionDiff } from './release/revisions.ts';

const pingEveryMs = 15_000;

interface DashboardOptions {
  kube: Kube;
  env: Environment;
  /** The kubeconfig's context, to show. */
  contextName: string | undefined;
  onlyNamespace: string | undefined;
  catalogs: readonly CatalogReference[];
  pageFolder: string;
  port: number;
}

interface Dashboard extends Omit<Listener, 'close'> {
  running(): Operation[];
  /** Stops listening, interrupts the running actions as Ctrl-C does a command, and waits for them to end. */
  stop(): Promise<void>;
}

type Answers = {
  [Route in keyof Routes]: (
    input: Routes[Route]['input'],
    exchange: Exchange,
  ) => Promise<Routes[Route]['reply'] | undefined>;
};

function handlersOf(answers: Answers): Map<string, Handler> {
  const handlerOf =
    <Route extends keyof Routes>(route: Route): Handler =>
    (input, exchange) =>
      answers[route](parseInput(route, input), exchange);
  return new Map((Object.keys(answers) as (keyof Routes)[]).map((route) => [route, handlerOf(route)]));
}

export async function startDashboard(options: DashboardOptions): Promise<Dashboard> {
  const { kube, env, onlyNamespace } = options;
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  const context: Context = { kube, env, onlyNamespace, signal: stopped.signal };
  const pages = new Set<(event: LiveEvent) => void>();
  const tell = (event: LiveEvent): void => pages.forEach((emit) => emit(event));
  const reader = new ReleaseReader(context);
  const overview = new Overview(context, reader, tell, options.contextName);
  const shelves = new Shelves(context, overview.sources, options.catalogs);
  const operations = new Operations({ ...context, reader, shelves }, overview.sources, tell);

  const ofRelease =
    <Input extends Place, Reply>(
      read: (release: OpenRelease, input: Input, signal: AbortSignal) => Reply | Promise<Reply>,
    ) =>
    async (input: Input, { signal }: Exchange): Promise<Reply> => {
      setMaxListeners(0, signal);
      const release = await reader.open(input, signal);
      try {
        return await read(release, input, signal);
      } catch (error) {
        throw release.secrets.maskError(error);
      }
    };
  const afterFirstView =
    <Input, Reply>(answer: (input: Input) => Promise<Reply>) =>
    (input: Input): Promise<Reply> =>
      overview.isWhole.then(() => answer(input));

  const handlers = handlersOf({
    async 'GET /api/live'(_, { emit, signal }) {
      emit({
        type: 'snapshot',
        cluster: overview.cluster,
        rows: overview.rows,
        operations: operations.all,
      } satisfies LiveEvent);
      pages.add(emit);
      if (!signal.aborted) await once(signal, 'abort');
      pages.delete(emit);
      return undefined;
    },
    'GET /api/release': ofRelease(releaseDetail),
    'GET /api/release/objects': ofRelease((release, _, signal) => releaseObjects(context, release, signal)),
    'GET /api/release/drift': ofRelease((release, _, signal) => releaseDrift(context, release, signal)),
    'GET /api/release/revision': ofRelease((release, { revision }) => revisionDetail(release, revision)),
    'GET /api/release/diff': ofRelease((release, { from, to }) => revisionDiff(release, from, to)),
    'GET /api/catalogs': afterFirstView(async () => ({ catalogs: await shelves.list() })),
    'GET /api/catalogs/entry': afterFirstView(({ catalog, name, version }) => shelves.entry(catalog, name, version)),
    'POST /api/plans': afterFirstView((action) => operations.plan(action)),
    'POST /api/operations': ({ plan }) => operations.start(plan),
  });

  let listener: Listener;
  try {
    await Promise.all([overview.start(), shelves.start()]);
    listener = await listen(handlers, options.pageFolder, options.port);
  } catch (error) {
    stopped.abort();
    throw error;
  }
  const pinger = setInterval(() => tell({ type: 'ping' }), pingEveryMs);
  return {
    url: listener.url,
    oneTimeUrl: listener.oneTimeUrl,
    running: () => operations.all.filter(({ state }) => state === 'running'),
    async stop() {
      clearInterval(pinger);
      listener.close();
      stopped.abort(new DavitError('interrupted', 'interrupted'));
      await operations.finished();
    },
  };
}

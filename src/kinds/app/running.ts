import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration, parseDuration } from '../../base/duration.ts';
import { DavitError } from '../../base/error.ts';
import { mapsAt, textAt, valueAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { isAlwaysReady } from '../../kube/readiness.ts';
import { describeRef } from '../../kube/refs.ts';
import type { KubeObject, Selection } from '../../kube/types.ts';
import type { View } from '../../release/cluster/shared-watches.ts';
import { judge } from '../../release/readiness/rules.ts';
import { awaitReady } from '../../release/readiness/wait.ts';
import { withLiveObjects } from './live.ts';
import type { Entrance } from './manifest/types.ts';
import type { Installation } from './record.ts';
import type { AppRun } from './run.ts';

/** Only measures how long a trouble has lasted. Readiness itself comes from watches. */
const beatMs = 250;
/** Once the workloads are ready, how long one of them may take to make an entrance's Service. */
const serviceGraceMs = 60_000;
/** Most waits are over by then, and never have to watch pods. */
const quietMs = 3000;

/** A Service counts through its entrance. A load balancer may never get an address, and the app runs without it. */
const isAwaited = ({ apiVersion, kind }: KubeObject): boolean =>
  kind !== 'Service' && kind !== 'Ingress' && !isAlwaysReady(apiVersion, kind);

const servicesIn = (namespace: string): Selection => ({ apiVersion: 'v1', kind: 'Service', namespace });
const slicesIn = (namespace: string): Selection => ({
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
  namespace,
});

interface Closed {
  message: string;
  /** No pod that becomes ready would mend it. */
  isMisnamed: boolean;
}

/** Why an entrance has no ready pod behind its Service and port, if it has none. */
function whyClosed(
  { name, host, port }: Pick<Entrance, 'name' | 'host' | 'port'>,
  services: Iterable<KubeObject>,
  slices: Iterable<KubeObject>,
): Closed | undefined {
  const closed = (what: string, isMisnamed: boolean): Closed => ({
    message: `the entrance ${name}: ${what}`,
    isMisnamed,
  });
  const service = [...services].find(({ metadata }) => metadata.name === host);
  if (!service) return closed(`there is no Service ${host}`, true);
  // It stands for something elsewhere, which is not this app's to start.
  if (textAt(service, 'spec', 'type') === 'ExternalName') return undefined;
  const served = mapsAt(service, 'spec', 'ports').find((one) => one.port === port && (one.protocol ?? 'TCP') === 'TCP');
  const isHeadless = textAt(service, 'spec', 'clusterIP') === 'None';
  if (!served && !isHeadless) return closed(`the Service ${host} has no port ${port}`, true);
  const isReady = (endpoint: unknown): boolean =>
    // `ready` is true for every pod of a Service that publishes unready addresses.
    (valueAt(endpoint, 'conditions', 'serving') ?? valueAt(endpoint, 'conditions', 'ready')) !== false &&
    valueAt(endpoint, 'conditions', 'terminating') !== true;
  const isOpen = [...slices].some(
    (slice) =>
      slice.metadata.labels?.['kubernetes.io/service-name'] === host &&
      (!served || mapsAt(slice, 'ports').some((one) => (one.name ?? '') === (served.name ?? ''))) &&
      mapsAt(slice, 'endpoints').some(isReady),
  );
  return isOpen ? undefined : closed(`no ready pod is behind port ${port} of the Service ${host}`, false);
}

const entrancesOf = ({ manifest }: Installation): Entrance[] =>
  manifest.type === 'middleware' ? [] : manifest.entrances.filter(({ skip }) => !skip);

async function closedEntrances(
  { session }: AppRun,
  installation: Installation,
  signal: AbortSignal,
): Promise<Closed[]> {
  const entrances = entrancesOf(installation);
  if (entrances.length === 0) return [];
  const { namespace } = installation.identity;
  const list = async (selection: Selection) => (await session.kube.list(selection, { signal })).items;
  const [services, slices] = await Promise.all([list(servicesIn(namespace)), list(slicesIn(namespace))]);
  return entrances.flatMap((entrance) => whyClosed(entrance, services, slices) ?? []);
}

/** Calls `look` on each change of the views and on a beat, until it gives true or throws. */
function watchUntil(
  app: AppRun,
  selections: Selection[],
  signal: AbortSignal,
  look: (views: View[]) => boolean,
): Promise<void> {
  const done = new AbortController();
  let beat: NodeJS.Timeout | undefined;
  return new Promise<void>((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason), { signal: done.signal });
    const check = (): void => {
      try {
        for (const { error } of views) if (error !== undefined) throw error;
        if (views.every(({ isSynced }) => isSynced) && look(views)) resolve();
      } catch (error) {
        reject(error);
      }
    };
    const views = selections.map((selection) => app.session.watches.listen(selection, check, done.signal));
    beat = setInterval(check, beatMs);
    check();
  }).finally(() => {
    clearInterval(beat);
    done.abort();
  });
}

function awaitEntrances(app: AppRun, installation: Installation, deadline: number, signal: AbortSignal): Promise<void> {
  const { namespace } = installation.identity;
  const graceEnd = Math.min(deadline, performance.now() + serviceGraceMs);
  let told = '';
  return watchUntil(app, [servicesIn(namespace), slicesIn(namespace)], signal, ([services, slices]) => {
    const closed = entrancesOf(installation).flatMap(
      (entrance) => whyClosed(entrance, services?.all() ?? [], slices?.all() ?? []) ?? [],
    );
    const message = closed.map((one) => one.message).join('\n');
    if (closed.length > 0 && performance.now() > (closed.some(({ isMisnamed }) => isMisnamed) ? graceEnd : deadline))
      throw new DavitError('not-ready', `the workloads are ready, but not ${message}`, {
        hint: 'An entrance that is not meant to answer needs skip: true in the manifest. For development, set wait: false.',
      });
    if (message && message !== told) app.progress('waiting', message);
    told = message;
    return closed.length === 0;
  });
}

/** Rejects once a pod has gone without a node for too long. One that is pulling its image has a node. */
async function watchScheduling(app: AppRun, { namespaces }: Installation, signal: AbortSignal): Promise<void> {
  const limitMs = parseDuration(app.request.spec.unschedulableTimeout);
  await sleep(Math.min(quietMs, limitMs / 100), undefined, { signal });
  const pods = namespaces.map(({ name }) => ({ apiVersion: 'v1', kind: 'Pod', namespace: name }));
  let since = new Map<string | undefined, number>();
  return watchUntil(app, pods, signal, (views) => {
    const now = performance.now();
    const stuck = views
      .flatMap((view) => [...view.all()])
      .flatMap((pod) => {
        const scheduled = mapsAt(pod, 'status', 'conditions').find(({ type }) => type === 'PodScheduled');
        return scheduled?.status === 'False' && scheduled.reason === 'Unschedulable' && !pod.metadata.deletionTimestamp
          ? { ...pod.metadata, why: textAt(scheduled, 'message') }
          : [];
      });
    since = new Map(stuck.map(({ uid }) => [uid, since.get(uid) ?? now]));
    const pod = stuck.find(({ uid }) => now - (since.get(uid) ?? now) >= limitMs);
    if (!pod) return false;
    const what = `the pod ${pod.namespace}/${pod.name} has had no node for ${formatDuration(limitMs)}`;
    throw new DavitError('unschedulable', pod.why ? `${what}: ${pod.why}` : what);
  });
}

/** Waits until the workloads are ready and each entrance has a ready pod. `changedAt` is when they were last changed. */
export async function awaitRunning(
  app: AppRun,
  installation: Installation,
  changedAt: Date | undefined,
): Promise<void> {
  const { spec } = app.request;
  if (!spec.wait || installation.manifest.type === 'middleware') return;
  const deadline = performance.now() + app.timeoutMs;
  const done = new AbortController();
  const signal = AbortSignal.any([app.signal, done.signal]);
  const remedy = changedAt && { since: changedAt, changesQuota: false };
  const wait = async (): Promise<void> => {
    await mapLimited(installation.releases, 8, (release) =>
      withLiveObjects(app, release, { wanted: isAwaited, signal }, (found, run) =>
        awaitReady(
          run,
          found.map(({ live }) => live),
          'ready',
          remedy,
        ),
      ),
    );
    const closed = await closedEntrances(app, installation, signal);
    if (closed.length > 0) await awaitEntrances(app, installation, deadline, signal);
  };
  try {
    await Promise.race([wait(), ...(changedAt ? [watchScheduling(app, installation, signal)] : [])]);
  } finally {
    done.abort();
  }
}

/** What keeps the app from counting as running at this moment. */
export async function ailmentsOf(app: AppRun, installation: Installation): Promise<string[]> {
  const [closed, ofReleases] = await Promise.all([
    closedEntrances(app, installation, app.signal),
    mapLimited(installation.releases, 8, async (release) => {
      const ailments = await withLiveObjects(app, release, { wanted: isAwaited }, async (found, run) =>
        found.flatMap(({ target, live }) => {
          const { state, message } = judge(live, run.options);
          return state === 'ready' ? [] : run.secrets.mask(`${describeRef(target.ref)}: ${message}`);
        }),
      );
      return ailments ?? [`the release ${release.namespace}/${release.name} is not installed`];
    }),
  ]);
  return [...ofReleases.flat(), ...closed.map(({ message }) => message)];
}

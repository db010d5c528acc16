import { textAt } from '../../base/json.ts';
import { version } from '../../base/version.ts';
import { listWords } from '../../spec/fields.ts';
import type { Cluster, LiveEvent, Row } from '../api.ts';
import type { Context } from '../context.ts';
import { problemOf } from '../problems.ts';
import type { ReleaseReader } from '../release/reader.ts';
import { Absences } from './absences.ts';
import { idOf, RecordInsides, releaseRow } from './release-rows.ts';
import { resourceRows } from './resource-rows.ts';
import { Sources } from './sources.ts';

/** Changes are gathered for this long, or for longer on a cluster so large that building the rows takes a while. */
const gatherMs = 30;
/** Nothing announces that a lock has not been renewed. */
const lookEveryMs = 3000;

/** The rows of everything that the user may see. It tells what has changed, and nothing else. */
export class Overview {
  readonly sources: Sources;
  /** Resolves once the first lists have come, or have failed. */
  readonly isWhole: Promise<void>;
  readonly #context: Context;
  readonly #insides: RecordInsides;
  readonly #absences: Absences;
  readonly #tell: (event: LiveEvent) => void;
  readonly #identity: Pick<Cluster, 'context' | 'user' | 'kubeVersion'>;
  #rows = new Map<string, { row: Row; json: string }>();
  #toldCluster = '';
  #isDue = false;
  #lastBuildMs = 0;
  #onWhole = (): void => {};

  constructor(
    context: Context,
    reader: ReleaseReader,
    tell: (event: LiveEvent) => void,
    contextName: string | undefined,
  ) {
    this.#context = context;
    this.#tell = tell;
    this.isWhole = new Promise<void>((resolve) => {
      this.#onWhole = resolve;
    }).then(() => this.sources.startRest());
    this.#identity = { context: contextName };
    this.sources = new Sources(context, () => this.#changed());
    this.#insides = new RecordInsides(context, reader, () => this.#changed());
    this.#absences = new Absences(context, this.sources.present, () => this.#changed());
  }

  /** Rejects if the cluster cannot be reached. */
  async start(): Promise<void> {
    const { kube, signal } = this.#context;
    this.sources.start();
    this.#identity.kubeVersion = (await kube.discover({ signal })).kubeVersion;
    const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: { name: '' } };
    kube.create(review, { signal }).then(
      (answer) => Object.assign(this.#identity, { user: textAt(answer, 'status', 'userInfo', 'username') }),
      // Before Kubernetes 1.28 the user stays unnamed.
      () => {},
    );
    const ticker = setInterval(() => this.#changed(), lookEveryMs).unref();
    signal.addEventListener('abort', () => clearInterval(ticker));
  }

  get rows(): Row[] {
    return [...this.#rows.values()].map(({ row }) => row);
  }

  /** As of the rows, so that `live` never comes before them. */
  get cluster(): Cluster {
    return this.#toldCluster ? JSON.parse(this.#toldCluster) : { ...this.#clusterNow(), state: 'connecting' };
  }

  #clusterNow(): Cluster {
    const { kube, onlyNamespace } = this.#context;
    const { essential, records, resources } = this.sources;
    const lost = essential.find(({ state }) => state === 'lost');
    const isStarting = essential.some(({ state }) => state === 'starting');
    const hidden = [...resources].flatMap(([kind, { state }]) => (state === 'forbidden' ? kind : []));
    const notices = [
      records.state === 'forbidden' &&
        `Releases are not shown, since you may not list the Secrets of the namespace ${kube.namespace}. Name another with --namespace.`,
      records.namespace !== onlyNamespace &&
        records.namespace &&
        `Only the namespace ${records.namespace} is shown, since you may not list Secrets in all of them.`,
      hidden.length > 0 &&
        `You may not list resources of the ${hidden.length > 1 ? 'kinds' : 'kind'} ${listWords(hidden, 'and')}.`,
    ];
    return {
      davitVersion: version,
      server: kube.server,
      ...this.#identity,
      defaultNamespace: kube.namespace,
      onlyNamespace: onlyNamespace ?? records.namespace,
      state: lost ? 'lost' : isStarting ? 'connecting' : 'live',
      problem: lost && problemOf(lost.failure),
      notices: notices.filter((notice) => typeof notice === 'string'),
    };
  }

  #changed(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    setTimeout(() => this.#refresh(), Math.max(gatherMs, 4 * this.#lastBuildMs)).unref();
  }

  #build(isWhole: boolean): Row[] {
    const heads = this.sources.heads();
    const ailing = this.sources.ailments.flatMap(({ items }) => [...items.values()]);
    const ailments = new Map(ailing.map(({ release, message }) => [release, message]));
    const releases = [...heads].map(([key, head]) =>
      releaseRow(head, this.#insides.of(head), ailments.get(key) ?? this.#absences.of(head)),
    );
    const resources = resourceRows(this.sources, {
      heads,
      rows: new Map(releases.map((row) => [row.id, row])),
      isInView: (release) => this.sources.isInView(release),
    });
    const kept = new Set(
      resources.flatMap(({ id, via, health }) => (via === 'controller' && health !== 'suspended' ? id : [])),
    );
    for (const row of releases)
      if (row.manager && (row.manager.kind === 'App' || kept.has(idOf(row.manager)))) row.actions = [];
    if (isWhole && this.#insides.catchUp(heads)) this.#absences.catchUp([...heads.values()]);
    return [...releases, ...resources];
  }

  #refresh(): void {
    this.#isDue = false;
    const startedAt = performance.now();
    const cluster = this.#clusterNow();
    const isWhole = cluster.state !== 'connecting';
    const earlier = this.#rows;
    this.#rows = new Map(this.#build(isWhole).map((row) => [row.id, { row, json: JSON.stringify(row) }]));
    const rows = [...this.#rows].flatMap(([id, { row, json }]) => (earlier.get(id)?.json === json ? [] : row));
    const removed = [...earlier.keys()].filter((id) => !this.#rows.has(id));
    if (rows.length + removed.length > 0) this.#tell({ type: 'rows', rows, removed });
    if (JSON.stringify(cluster) !== this.#toldCluster) this.#tell({ type: 'cluster', cluster });
    this.#toldCluster = JSON.stringify(cluster);
    if (isWhole) this.#onWhole();
    this.#lastBuildMs = performance.now() - startedAt;
  }
}

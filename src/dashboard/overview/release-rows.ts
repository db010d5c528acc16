import { mapLimited } from '../../base/limit.ts';
import { firstClause } from '../../kinds/stack/run.ts';
import { summariseReleases } from '../../release/inspect/list.ts';
import { lockExpiresAfterMs } from '../../release/records/lease.ts';
import { isUnderWay, type Revision } from '../../release/records/record.ts';
import { releaseKey } from '../../release/types.ts';
import type { Health, Kind, Place, Row, Target } from '../api.ts';
import type { Context } from '../context.ts';
import type { ReleaseReader } from '../release/reader.ts';
import type { SeenRevision } from './sources.ts';

const retryMs = 5000;
export const interruptedMessage = 'Its run stopped with work left to do. The same run again finishes it.';

export function idOf({ kind, namespace, name }: Target): string {
  return `${kind}/${namespace}/${name}`;
}

export function targetOf(kind: string, { namespace, name }: Place): Target {
  return { kind: kind as Kind, namespace, name };
}

export function releaseId({ name, namespace, storageNamespace }: Place & { storageNamespace?: string }): string {
  return idOf({ kind: 'HelmRelease', namespace: storageNamespace ?? namespace, name });
}

/**
 * A Release or an Addon from a file leaves nothing but its name on the record of its release. This gives each one's
 * record, by the id of its row. If it has had several release names, the one with the newest revision counts.
 */
export function markedHeads(heads: ReadonlyMap<string, Revision>): Map<string, { target: Target; head: Revision }> {
  const marked = new Map<string, { target: Target; head: Revision }>();
  for (const head of heads.values()) {
    const { manager } = head.state;
    if (manager?.via !== 'command' || (manager.kind !== 'Release' && manager.kind !== 'Addon')) continue;
    const target = targetOf(manager.kind, manager);
    const other = marked.get(idOf(target))?.head;
    if (!other || head.createdAt > other.createdAt) marked.set(idOf(target), { target, head });
  }
  return marked;
}

interface Inside extends Pick<Row, 'chart' | 'message'> {
  uid: string;
  status: string;
  isUnreadable?: boolean;
}

/** What only the inside of a record tells. Rows go out without it, and it is read once for each revision and status. */
export class RecordInsides {
  readonly #known = new Map<string, Inside>();
  readonly #context: Context;
  readonly #reader: ReleaseReader;
  readonly #onChange: () => void;
  #notBefore = 0;

  constructor(context: Context, reader: ReleaseReader, onChange: () => void) {
    this.#context = context;
    this.#reader = reader;
    this.#onChange = onChange;
  }

  /** Until a new revision has been read, it shows the chart of the one before. */
  of(head: Revision): Partial<Inside> {
    const known = this.#known.get(releaseKey(head));
    return known && this.#isKnown(head) ? known : { chart: known?.chart };
  }

  /** Tells whether it has caught up already. */
  catchUp(heads: ReadonlyMap<string, Revision>): boolean {
    for (const key of this.#known.keys()) if (!heads.has(key)) this.#known.delete(key);
    const wanted = [...heads.values()].filter((head) => !this.#isKnown(head));
    if (wanted.length === 0 || performance.now() < this.#notBefore) return wanted.length === 0;
    this.#notBefore = Number.POSITIVE_INFINITY;
    void this.#read(wanted)
      .then(
        () => 0,
        () => performance.now() + retryMs,
      )
      .then((notBefore) => {
        this.#notBefore = notBefore;
        this.#onChange();
      });
    return false;
  }

  #isKnown(head: Revision): boolean {
    const known = this.#known.get(releaseKey(head));
    return known?.uid === head.uid && known.status === head.status;
  }

  async #read(heads: Revision[]): Promise<void> {
    const { kube, signal } = this.#context;
    const summaries = new Map((await summariseReleases(kube, heads, { signal })).map((one) => [one.uid, one]));
    const failed: [Revision, Inside][] = [];
    for (const head of heads) {
      const { chart, problem } = summaries.get(head.uid) ?? {};
      const inside = { uid: head.uid, status: head.status, chart, message: problem, isUnreadable: !!problem };
      this.#known.set(releaseKey(head), inside);
      if (head.status === 'failed' && !problem) failed.push([head, inside]);
    }
    this.#onChange();
    await mapLimited(failed, 4, async ([head, inside]) => {
      // The release's own page says why this could not be read.
      const opened = await this.#reader.open(head, signal).catch(() => undefined);
      const description = opened?.history.at(-1)?.record?.info.description;
      if (description) inside.message = firstClause(opened.secrets.mask(description));
      this.#onChange();
    });
  }
}

/** A live run writes the Secret that holds its lock every few seconds. */
export function hasLapsed(seenAt: number): boolean {
  return performance.now() - seenAt > lockExpiresAfterMs;
}

function healthOf({ status }: Revision, isAiling: boolean): Health {
  if (status === 'deployed') return isAiling ? 'degraded' : 'healthy';
  if (status === 'failed') return 'failed';
  if (status === 'uninstalled') return 'off';
  return isUnderWay(status) ? 'progressing' : 'unknown';
}

/** Its actions are those of a release that no controller keeps. */
export function releaseRow(head: SeenRevision, inside: Partial<Inside>, ailment: string | undefined): Row {
  const { manager } = head.state;
  // Helm takes no lock, so nothing tells its dead run from a slow one.
  const isInterrupted = isUnderWay(head.status) && head.holder !== undefined && hasLapsed(head.seenAt);
  return {
    id: releaseId(head),
    ...targetOf('HelmRelease', head),
    health: inside.isUnreadable || isInterrupted ? 'failed' : healthOf(head, ailment !== undefined),
    status: head.status,
    message: isInterrupted ? interruptedMessage : (inside.message ?? ailment),
    updated: head.modifiedAt.toJSON() ?? undefined,
    chart: inside.chart,
    revision: head.version,
    manager: manager && targetOf(manager.kind, manager),
    actions: head.version > 1 ? ['rollback', 'uninstall'] : ['uninstall'],
  };
}

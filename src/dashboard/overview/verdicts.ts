// What the rows of all kinds of resources share.
import type { ReleaseRef } from '../../release/types.ts';
import type { Health, Row, Target } from '../api.ts';
import type { Releases } from './graphs.ts';
import { hasLapsed, idOf, releaseId } from './release-rows.ts';
import type { Kept } from './sources.ts';

export type Verdict = Pick<Row, 'health' | 'status' | 'message'>;

const worstFirst: Health[] = ['failed', 'progressing', 'degraded', 'unknown'];
const words: Partial<Record<Health, string>> = {
  failed: 'Failed',
  progressing: 'Progressing',
  degraded: 'Degraded',
  unknown: 'Unknown',
};

/** As the worst of these releases stands. */
export function verdictOfReleases(wanted: readonly ReleaseRef[], releases: Releases, whenWell: string): Verdict {
  const own = wanted.flatMap((release) => releases.rows.get(releaseId(release)) ?? []);
  const isGone = (release: ReleaseRef): boolean =>
    releases.isInView(release) && (releases.rows.get(releaseId(release))?.health ?? 'off') === 'off';
  const gone = wanted.find(isGone);
  const [worst] = worstFirst.flatMap((health) => own.filter((row) => row.health === health));
  if (!worst && gone) return { health: 'degraded', status: 'Degraded', message: `${gone.name} is not installed` };
  if (!worst) return { health: 'healthy', status: whenWell };
  const message = `${worst.name}: ${worst.message ?? worst.status}`;
  return { health: worst.health, status: words[worst.health] ?? '', message };
}

export function keptRow(target: Target, { updated }: Pick<Row, 'updated'>): Row {
  return { id: idOf(target), ...target, health: 'healthy', status: 'Applied', via: 'command', updated, actions: [] };
}

/** No run holds its lock, or the one that does has stopped renewing it. */
export function isAbandoned({ isLocked, seenAt }: Kept<unknown>): boolean {
  return !isLocked || hasLapsed(seenAt);
}

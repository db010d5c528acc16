import { DavitError } from '../../base/error.ts';
import type { Prepared } from '../../graph/early-check.ts';
import { describeRef } from '../../kube/refs.ts';
import { belongsTo, releaseOf } from '../../release/objects/targets.ts';
import { isUnderWay } from '../../release/records/record.ts';
import { Rollout } from '../../release/rollout/rollout.ts';
import type { Standing } from '../../release/rollout/standing.ts';
import { releaseKey } from '../../release/types.ts';
import type { Baseline, Entry } from './journal.ts';
import { describeEntry } from './run.ts';

function standingOf(prepared: Prepared): Standing {
  return prepared instanceof Rollout ? prepared.request.standing : prepared.standing;
}

/** Where a release stands according to its check, or where it stood if an unfinished rollout has noted that already. */
export function baselineOf(entry: Entry, prepared: Prepared, inherited: Baseline | undefined): Baseline {
  const { good, head, isInstalled } = standingOf(prepared);
  // A killed run's revision is resumed under its own number.
  const newest = head ? head.version - Number(isUnderWay(head.status)) : 0;
  const baseline = inherited ?? { revision: good?.version ?? 0, newest, wasInstalled: isInstalled };
  const taken = [...prepared.work.steps.values()].flatMap(({ target, live }) => {
    if (target.role !== 'object' || !live || baseline.taken?.[target.key] !== undefined) return [];
    // An object that has the release's marks but is in none of its manifests was spared once, or has outlived its record.
    const isStray = !(inherited || isInstalled) || (prepared instanceof Rollout && prepared.adopted.has(target.key));
    if (belongsTo(live, entry)) return isStray ? [[target.key, '']] : [];
    const owner = releaseOf(live);
    return [[target.key, owner ? releaseKey(owner) : '']];
  });
  return taken.length > 0 ? { ...baseline, taken: { ...baseline.taken, ...Object.fromEntries(taken) } } : baseline;
}

/** Objects may move between the releases of a Stack, so no release's own check can tell that two of them want one. */
export class Claims {
  readonly #holders = new Map<string, Entry>();

  release(entry: Entry): void {
    this.#claim(
      releaseKey(entry),
      entry,
      `the release ${releaseKey(entry)}`,
      'duplicate-release',
      'Set subchartPrefix or releaseName.',
    );
  }

  objects(entry: Entry, { work }: Prepared): void {
    for (const { target } of work.steps.values()) {
      if (target.role === 'object')
        this.#claim(target.key, entry, describeRef(target.ref), 'owned-elsewhere', 'Rename one of the two.');
    }
  }

  #claim(key: string, entry: Entry, what: string, code: string, hint: string): void {
    const holder = this.#holders.get(key) ?? entry;
    this.#holders.set(key, holder);
    if (holder.member !== entry.member)
      throw new DavitError(code, `${what} is also in ${describeEntry(holder)}`, { hint });
  }
}

/**
 * Orkestra rendered each subchart alone, under another name, so its objects may be named differently from the umbrella
 * chart's. Taking such a release over would start its database on an empty volume.
 */
export function checkDataFollows({ subchart }: Entry, prepared: Prepared): void {
  const { good } = standingOf(prepared);
  if (subchart === undefined || !good || good.state.manager) return;
  const stranded = prepared.work.removals.find(({ live }) => live.kind === 'PersistentVolumeClaim');
  if (!stranded) return;
  const message = `the release was installed on its own, and as a subchart it would no longer use ${describeRef(stranded.target.ref)}`;
  throw new DavitError('data-left-behind', message, {
    hint: `Keep the names of its objects, as with the value ${subchart}.fullnameOverride, or set takeOwnership: true to go ahead.`,
  });
}

// The people who keep changing things. Their choices follow from the seed alone, and never from what the cluster does.
import { hasStatus } from '../../src/kube/errors.ts';
import { describeRef, refOf } from '../../src/kube/refs.ts';
import type { KubeObject } from '../../src/kube/types.ts';
import { reconcileAnnotation } from '../../src/spec/fields.ts';
import { versions, watchedType } from './charts.ts';
import type { Ledger } from './ledger.ts';
import { documentOf, everyPlaceOf, faults, isProvider, parts, type Slot, valuesOf } from './model.ts';
import type { Random } from './random.ts';
import type { Site } from './site.ts';

const moves = { edit: 8, values: 3, fail: 4, drift: 6, suspend: 2, switch: 2, reconcile: 1, delete: 3, purge: 1 };
type Move = keyof typeof moves | 'mend';

const writing = { fieldManager: 'user', force: true, fieldValidation: 'Strict' } as const;
const ifThere = (error: unknown): undefined => {
  if (!hasStatus(error, 404)) throw error;
};

export class User {
  readonly counts = new Map<Move, number>();
  readonly #site: Site;
  readonly #slots: Slot[];
  readonly #random: Random;
  readonly #ledger: Ledger;
  /** Those whose wish has not reached the cluster, since the resource before them is still being deleted. */
  readonly #unsent: Set<Slot>;
  readonly #deleting = new Set<Slot>();
  readonly #purged = new Set<Slot>();
  #last: Slot | undefined;
  #edits = 0;

  constructor(site: Site, slots: Slot[], random: Random, ledger: Ledger) {
    this.#site = site;
    this.#slots = slots;
    this.#random = random;
    this.#ledger = ledger;
    this.#unsent = new Set(slots);
  }

  /** Does one thing, and says what. */
  async act(): Promise<string> {
    // A second move on the same resource meets the work on the first.
    const slot = this.#last && this.#random.share() < 0.4 ? this.#last : this.#random.pick(this.#slots);
    this.#last = slot;
    const { exists, fault, isSuspended } = slot.wish;
    // Without this leaning, nearly everything would be broken nearly all of the time.
    const isMending = (!exists || fault || isSuspended) && this.#random.share() < 0.7;
    const move = isMending || !exists ? 'mend' : this.#random.weighted(moves);
    this.counts.set(move, (this.counts.get(move) ?? 0) + 1);
    const detail = await this.#make(move, slot);
    // A provider that waited for its next turn would hold up its users for most of the run.
    for (const provider of this.#slots.filter(isProvider))
      if (provider !== slot && this.#random.share() < 0.1) this.#mend(provider, true);
    await this.send();
    return `${move} ${describeRef(slot.ref)} ${detail ?? JSON.stringify(slot.wish)}`;
  }

  /** Leaves nothing that is meant to fail or to wait. What is deleted, disabled or stopped stays so. */
  relent(): void {
    for (const slot of this.#slots) {
      this.#mend(slot, slot.wish.exists || isProvider(slot));
      const { wish, dependency } = slot;
      if (dependency && wish.isWaiting && this.#deleting.has(dependency)) {
        wish.isWaiting = false;
        this.#unsent.add(slot);
      }
    }
  }

  async send(): Promise<void> {
    for (const slot of this.#unsent) if (await this.#send(slot)) this.#unsent.delete(slot);
  }

  #mend(slot: Slot, exists: boolean): void {
    const { wish } = slot;
    if (wish.exists !== exists || wish.fault || wish.isSuspended) this.#unsent.add(slot);
    Object.assign(wish, { exists, fault: undefined, isSuspended: false });
  }

  async #make(move: Move, slot: Slot): Promise<string | undefined> {
    const [random, { kube }, { ref, wish }] = [this.#random, this.#site, slot];
    const stamp = `edit${++this.#edits}`;
    const isWatched = ref.kind === watchedType.kind;
    if (move === 'drift') return this.#drift(slot);
    if (move === 'reconcile') {
      await kube.patch(ref, 'merge', { metadata: { annotations: { [reconcileAnnotation]: stamp } } }).catch(ifThere);
      return '';
    }
    if (move === 'edit' || move === 'fail') {
      Object.assign(wish, { text: stamp, part: random.pick(parts) });
      if (!isWatched) wish.version = random.pick(versions);
      wish.fault = move === 'fail' ? random.pick(faults) : undefined;
    } else if (move === 'mend') this.#mend(slot, true);
    else if (move === 'values') wish.note = stamp;
    else if (move === 'suspend') wish.isSuspended = !isWatched;
    else if (move === 'switch') {
      wish.isOff = !wish.isOff && (ref.kind === 'Addon' || ref.kind === 'App');
      wish.isWaiting = !wish.isWaiting;
    } else {
      wish.exists = false;
      this.#deleting.add(slot);
      if (move === 'purge' && ['Release', 'Addon', 'Package', 'App'].includes(ref.kind)) {
        this.#purged.add(slot);
        this.#ledger.excuse(slot);
        await kube.patch(ref, 'merge', { spec: { deleteData: true } }).catch(ifThere);
      }
      await kube.delete(ref);
    }
    this.#unsent.add(slot);
    return undefined;
  }

  async #drift(slot: Slot): Promise<string> {
    const [random, { kube }] = [this.#random, this.#site];
    const place = random.pick(everyPlaceOf(slot));
    const [apiVersion, kind, patch] = random.pick([
      ['v1', 'ConfigMap', { data: { text: 'drifted', note: null } }],
      ['v1', 'Service', { spec: { selector: { app: 'drifted' } } }],
      ['apps/v1', 'Deployment', { spec: { replicas: 2 } }],
    ] as const);
    const isDeleting = random.share() < 0.5;
    if (!place) return 'has no objects';
    const ref = { apiVersion, kind, ...place };
    await (isDeleting ? kube.delete(ref) : kube.patch(ref, 'merge', patch, { fieldManager: 'editor' }).catch(ifThere));
    return `${isDeleting ? 'deletes' : 'edits'} ${describeRef(ref)}`;
  }

  /** False if it has to wait for a deletion. */
  async #send(slot: Slot): Promise<boolean> {
    const [{ kube, offers }, { ref, wish }] = [this.#site, slot];
    const values = valuesOf(slot);
    if (values) await (wish.fault === 'values' ? kube.delete(refOf(values)) : kube.apply(values, writing));
    const live: KubeObject | undefined = await kube.get(ref);
    if (live?.metadata.deletionTimestamp) {
      const isHeld = (live.spec as { suspend?: boolean }).suspend;
      if (isHeld && !wish.isSuspended) await kube.patch(ref, 'merge', { spec: { suspend: false } }).catch(ifThere);
      return false;
    }
    if (!wish.exists) return true;
    this.#deleting.delete(slot);
    if (this.#purged.delete(slot)) this.#ledger.resume(slot);
    await kube.apply(documentOf(slot, offers), writing);
    return true;
  }
}

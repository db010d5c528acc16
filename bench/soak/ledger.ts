import { valueAt } from '../../src/base/json.ts';
import { isReady, readStatus } from '../../src/controller/status.ts';
import { describeRef, refOf } from '../../src/kube/refs.ts';
import type { KubeObject } from '../../src/kube/types.ts';
import { apiVersion } from '../../src/spec/fields.ts';
import { adminOf, postgresQuery } from '../../test/support/servers/clients.ts';
import { everyPlaceOf, isOf, type Slot } from './model.ts';
import type { Site } from './site.ts';

interface Entry {
  slot: Slot;
  title: string;
}

const claims = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };

/** The data that has been seen to exist, and so must exist still: claims by UID, their passwords, databases by OID. */
export class Ledger {
  readonly #site: Site;
  readonly #slots: Slot[];
  readonly #entries = new Map<string, Entry>();
  readonly #excused = new Set<Slot>();

  constructor(site: Site, slots: Slot[]) {
    this.#site = site;
    this.#slots = slots;
  }

  get size(): number {
    return this.#entries.size;
  }

  /** A claim counts from its creation. An App's data counts once the App has run, as a failed install deletes it. */
  async follow(signal: AbortSignal): Promise<void> {
    const watch = (type: { apiVersion: string; kind: string }, see: (object: KubeObject) => void): Promise<void> =>
      this.#site.kube.watch(type, { signal, onList: (all) => all.forEach(see), onEvent: ({ object }) => see(object) });
    const seeClaim = (claim: KubeObject): void => {
      const slot = this.#slots.find((one) => one.ref.kind !== 'App' && isOf(one, claim));
      if (slot && !claim.metadata.deletionTimestamp)
        this.#note(claim.metadata.uid as string, { slot, title: describeRef(refOf(claim)) });
    };
    const seeReady = (resource: KubeObject): void => {
      const { name, namespace, generation, deletionTimestamp } = resource.metadata;
      const slot = this.#slots.find(({ ref }) => ref.name === name && ref.namespace === namespace);
      // If the API server is down just now, the next sighting makes up for it.
      if (slot && !deletionTimestamp && isReady(readStatus(resource), generation)) this.take([slot]).catch(() => {});
    };
    await Promise.all([watch(claims, seeClaim), watch({ apiVersion, kind: 'App' }, seeReady)]);
  }

  /** Notes all the data that these have now. */
  async take(slots: Slot[]): Promise<void> {
    for (const [key, entry] of await this.#read(slots)) this.#note(key, entry);
  }

  /** Its user has asked for its data to be deleted. */
  excuse(slot: Slot): void {
    this.#excused.add(slot);
    for (const [key, entry] of this.#entries) if (entry.slot === slot) this.#entries.delete(key);
  }

  resume(slot: Slot): void {
    this.#excused.delete(slot);
  }

  async findLost(): Promise<string[]> {
    const present = await this.#read(this.#slots);
    return [...this.#entries].filter(([key]) => !present.has(key)).map(([, { title }]) => `${title} is lost`);
  }

  #note(key: string, entry: Entry): void {
    if (!this.#excused.has(entry.slot)) this.#entries.set(key, entry);
  }

  async #read(slots: Slot[]): Promise<Map<string, Entry>> {
    const { kube, postgres } = this.#site;
    const found = new Map<string, Entry>();
    const standing = (await kube.list(claims)).items.filter(({ metadata }) => !metadata.deletionTimestamp);
    const databases = await postgresQuery(adminOf(postgres), 'postgres', 'SELECT oid, datname FROM pg_database');
    for (const slot of slots) {
      for (const claim of standing.filter((one) => isOf(slot, one)))
        found.set(claim.metadata.uid as string, { slot, title: describeRef(refOf(claim)) });
      for (const place of everyPlaceOf(slot)) {
        const ref = { apiVersion: 'v1', kind: 'Secret', ...place };
        const password = valueAt(await kube.get(ref), 'data', 'password');
        if (typeof password === 'string') found.set(password, { slot, title: `the password in ${describeRef(ref)}` });
      }
      for (const { oid, datname } of databases)
        if (datname === `${slot.ref.name.replace('-', '_')}_main`)
          found.set(`database ${oid}`, { slot, title: `the database ${datname}` });
    }
    return found;
  }
}

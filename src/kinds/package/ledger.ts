import { DavitError } from '../../base/error.ts';
import { valueAt } from '../../base/json.ts';
import { remembered } from '../../base/once.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { describeRef, objectKey } from '../../kube/refs.ts';
import { changesWithin, lockExpiresAfterMs } from '../../release/records/lease.ts';
import type { Session } from '../../release/session.ts';
import { type Manager, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { Entrypoint } from '../../source/catalog/definition.ts';
import type { PackageSpec } from '../../spec/package.ts';
import { type Place, Stored, storedRef } from '../stored.ts';

/** Holds the records of cluster-wide packages. Any other's is in its own namespace. */
export const sharedNamespace = 'davit-packages';

/** What one package asks of the version of another. The empty range takes any. */
export interface Demand {
  by: Place;
  range: string;
}

/** All that is known of an installed package. Whatever a run may create is listed here before it is. */
export interface PackageRecord {
  place: Place;
  /** The name and namespace of its resource, or of the one that it would have. */
  name: string;
  namespace: string;
  package: string;
  spec: PackageSpec;
  targetNamespace: string;
  /** Absent for a package that is there only because others need it. */
  manager?: Manager;
  /** The last version that was installed whole. */
  version?: string;
  /** The version that a run is moving to. */
  pending?: string;
  /** In the order of installation, those of its components included. */
  releases: ReleaseRef[];
  /** The version of each component, and the digest of each manifest. */
  pins: Record<string, string>;
  defaults: Record<string, string>;
  entrypoints: Entrypoint[];
  needs: string[];
  neededBy: Demand[];
  /** Set while it is being removed, and changed every few seconds by the run that does so. */
  removing?: string;
}

export const sharedPlace = (name: string): Place => ({ namespace: sharedNamespace, name });
export const isSamePlace = (a: Place, b: Place): boolean => a.namespace === b.namespace && a.name === b.name;

export function describePlace({ namespace, name }: Place): string {
  return namespace === sharedNamespace ? name : `${namespace}/${name}`;
}

export function describeDemands(demands: readonly Demand[]): string {
  const lines = demands.map(({ by, range }) => `${describePlace(by)} needs ${range || 'any version'}`);
  return [...new Set(lines)].sort().join('; ');
}

function unlessForbidden<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (hasStatus(error, 403)) return fallback;
    throw error;
  };
}

/** The records of installed packages, as one identity may see them. */
export class Ledger extends Stored<PackageRecord> {
  readonly session: Session;
  readonly #signal: AbortSignal;

  constructor(session: Session, signal: AbortSignal = new AbortController().signal) {
    super(session.kube, 'package', signal);
    this.session = session;
    this.#signal = signal;
  }

  /** For a decision that looks at the same records many times. Whatever writes checks again. */
  snapshot(): Ledger {
    return new LedgerSnapshot(this.session, this.#signal);
  }

  /** Those of a namespace, and the cluster-wide ones if they may be seen. */
  async visibleFrom(namespace: string): Promise<PackageRecord[]> {
    const shared = namespace === sharedNamespace ? [] : this.list(sharedNamespace).catch(unlessForbidden([]));
    return (await Promise.all([this.list(namespace), shared])).flat();
  }

  /** What a user in this namespace means by a name. */
  async named({ namespace, name }: Place): Promise<PackageRecord | undefined> {
    const own = await this.ofResource({ namespace, name });
    return own ?? this.read(sharedPlace(name)).catch(unlessForbidden(undefined));
  }

  /** The record that a resource has made. */
  async ofResource(resource: Place): Promise<PackageRecord | undefined> {
    const own = await this.read(resource);
    const candidates = own ? [own] : await this.list(sharedNamespace).catch(unlessForbidden([]));
    return candidates.find(({ manager }) => manager && isSamePlace(manager, resource));
  }

  /** The demands on a package, without those whose maker is gone, as with its namespace. */
  async demandsOn(record: Pick<PackageRecord, 'neededBy'> | undefined): Promise<Demand[]> {
    const demands = record?.neededBy ?? [];
    const makers = await Promise.all(demands.map(({ by }) => this.read(by).catch(unlessForbidden(true))));
    return demands.filter((_, index) => makers[index]);
  }

  /** As `update`, once no other run is removing the package. A removal that was killed is called off. */
  amend(place: Place, change: (record: PackageRecord | undefined) => Promise<PackageRecord>): Promise<PackageRecord> {
    return this.update(place, async (record, secret) => {
      if (!record?.removing) return change(record);
      const seen = { ...storedRef('package', place), resourceVersion: secret?.metadata.resourceVersion ?? '' };
      const isAlive = await changesWithin(this.session.watches, seen, lockExpiresAfterMs, this.#signal);
      const calledOff = { ...record, removing: undefined };
      // A write on the old version is refused, which brings the next look.
      return isAlive ? calledOff : change(calledOff);
    });
  }

  /** Refuses to act on a package that belongs to another resource, or that a controller looks after. */
  async checkManager(record: PackageRecord | undefined, ours: Manager, takesOver = false): Promise<void> {
    const theirs = record?.manager;
    if (!theirs) return;
    const isSame = objectKey(theirs) === objectKey(ours);
    const refuse = (hint: string): DavitError =>
      new DavitError('managed-elsewhere', `the package ${record.package} is managed by ${describeRef(theirs)}`, {
        hint,
      });
    const once = 'It is installed once per cluster.';
    if (theirs.via === 'command') {
      if (isSame || takesOver) return;
      throw refuse(`${once} Use that namespace and name, or move it here with takeOwnership: true.`);
    }
    if (isSame && ours.via === 'controller') return;
    const resource = await this.session.kube.get(theirs, { signal: this.#signal }).catch((error: unknown) => {
      if (!isKindNotServed(error)) throw error;
    });
    if (!resource || (isSame && valueAt(resource, 'spec', 'suspend') === true)) return;
    throw refuse(
      isSame ? 'A controller would undo this change. Change that resource instead, or suspend it first.' : once,
    );
  }
}

/** Reads each record once. */
class LedgerSnapshot extends Ledger {
  readonly #records = new Map<string, Promise<PackageRecord | undefined>>();

  override read(place: Place): Promise<PackageRecord | undefined> {
    return remembered(this.#records, releaseKey(place), () => super.read(place));
  }
}

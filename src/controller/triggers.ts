import { messageOf } from '../base/error.ts';
import type { Kube, KubeObject, ObjectRef, Selection } from '../kube/types.ts';
import { managedByLabel } from '../release/objects/targets.ts';
import type { Log } from './log.ts';
import { SetMap } from './set-map.ts';

/** An object as it was last read. */
export interface Sighting {
  ref: ObjectRef;
  /** Undefined if it did not exist. */
  metadata: Pick<KubeObject['metadata'], 'resourceVersion' | 'labels'> | undefined;
  /** A label that it has, if it belongs to no release. */
  label?: string;
}

/** Calls back when any of a set of objects is no longer as it was read. */
export interface Trigger {
  /** Replaces the set. A change between the read and this call is not missed. */
  follow(sightings: readonly Sighting[]): void;
  /** Adds to the set, on the same terms. */
  add(sighting: Sighting): void;
  /** Ignores changes until the next `follow`, for a caller that is about to look for itself. */
  pause(): void;
}

interface Follower {
  isPaused: boolean;
  onChange(): void;
}

interface Interest {
  follower: Follower;
  feed: Feed;
  place: string;
  version: string | undefined;
}

/** How far a watch may trail a read before a difference between the two counts as a change. */
const lagMs = 300;
/** A watch that is refused is tried again this often, and its followers look for themselves each time. */
const pollMs = 60_000;

const placeOf = ({ namespace = '', name }: { namespace?: string; name: string }): string => `${namespace}/${name}`;
/** False also for versions that are not numbers, which can only be told apart. */
const isUpTo = (version: string | undefined, limit: string | undefined): boolean =>
  version === limit || Number(version) <= Number(limit);

function alert({ follower }: Interest): void {
  if (!follower.isPaused) follower.onChange();
}

/** One metadata-only watch. It keeps nothing of an object but its version. */
class Feed {
  readonly interests = new SetMap<Interest>();
  readonly stop = new AbortController();
  readonly key: string;
  #versions: Map<string, string | undefined> | undefined;

  constructor(key: string) {
    this.key = key;
  }

  run(kube: Kube, selection: Selection, log: Log): void {
    const { signal } = this.stop;
    const onList = (items: KubeObject[]): void => {
      this.#versions = new Map(items.map(({ metadata }) => [placeOf(metadata), metadata.resourceVersion]));
      for (const interest of this.interests.all()) this.compare(interest);
    };
    const onEvent = ({ type, object: { metadata } }: { type: string; object: KubeObject }): void => {
      const place = placeOf(metadata);
      if (type === 'deleted') this.#versions?.delete(place);
      else this.#versions?.set(place, metadata.resourceVersion);
      for (const interest of this.interests.get(place)) {
        const { version } = interest;
        if (version === undefined ? type !== 'deleted' : !isUpTo(metadata.resourceVersion, version)) alert(interest);
      }
    };
    kube.watch(selection, { signal, onList, onEvent }).catch((error: unknown) => {
      log('warn', `${selection.kind} objects are polled, since they cannot be watched`, { error: messageOf(error) });
      this.#versions = undefined;
      const again = (): void => {
        if (signal.aborted) return;
        for (const interest of this.interests.all()) alert(interest);
        this.run(kube, selection, log);
      };
      setTimeout(again, pollMs).unref();
    });
  }

  versionAt(place: string): string | undefined {
    return this.#versions?.get(place);
  }

  compare(interest: Interest): void {
    const { place, version } = interest;
    const seen = this.#versions?.get(place);
    if (!this.#versions || seen === version) return;
    if (seen !== undefined && version !== undefined) return isUpTo(seen, version) ? undefined : alert(interest);
    const again = (): void => {
      if (this.interests.has(place, interest) && this.#versions?.get(place) === seen) alert(interest);
    };
    setTimeout(again, lagMs).unref();
  }
}

/** The watches that all resources share. They use the controller's identity, and only ever say when to look. */
export class Triggers {
  readonly #kube: Kube;
  readonly #log: Log;
  readonly #isPerNamespace: boolean;
  readonly #feeds = new Map<string, Feed>();
  #isClosed = false;

  constructor(kube: Kube, log: Log, { isPerNamespace }: { isPerNamespace: boolean }) {
    this.#kube = kube;
    this.#log = log;
    this.#isPerNamespace = isPerNamespace;
  }

  create(onChange: () => void): Trigger {
    const follower = { isPaused: false, onChange };
    let interests: Interest[] = [];
    return {
      pause: () => {
        follower.isPaused = true;
      },
      follow: (sightings) => {
        if (this.#isClosed) return;
        const earlier = interests;
        interests = sightings.map((sighting) => this.#add(follower, sighting));
        for (const interest of earlier) this.#remove(interest);
        follower.isPaused = false;
        for (const interest of interests) interest.feed.compare(interest);
      },
      add: (sighting) => {
        if (this.#isClosed) return;
        const interest = this.#add(follower, sighting);
        interests.push(interest);
        interest.feed.compare(interest);
      },
    };
  }

  close(): void {
    this.#isClosed = true;
    for (const feed of this.#feeds.values()) feed.stop.abort();
  }

  /** Whether a watch has shown the object, and nothing of it that is newer than this. */
  isLatest(sighting: Sighting): boolean {
    const seen = this.#feeds.get(this.#watchFor(sighting).key)?.versionAt(placeOf(sighting.ref));
    return seen !== undefined && isUpTo(seen, sighting.metadata?.resourceVersion);
  }

  #watchFor({ ref, label }: Sighting): { key: string; selection: Selection } {
    const { apiVersion, kind } = ref;
    const namespace = this.#isPerNamespace ? ref.namespace : undefined;
    // Values and release records are in ConfigMaps and Secrets that no release owns.
    const isWhole = apiVersion === 'v1' && (kind === 'ConfigMap' || kind === 'Secret');
    const labelSelector = isWhole ? undefined : (label ?? `${managedByLabel}=Helm`);
    const key = `${apiVersion}/${kind}/${namespace}/${labelSelector}`;
    return { key, selection: { apiVersion, kind, namespace, labelSelector, metadataOnly: true } };
  }

  #add(follower: Follower, sighting: Sighting): Interest {
    const { ref, metadata, label } = sighting;
    const { key, selection } = this.#watchFor(sighting);
    let feed = this.#feeds.get(key);
    if (!feed) {
      feed = new Feed(key);
      this.#feeds.set(key, feed);
      feed.run(this.#kube, selection, this.#log);
    }
    const isVisible = !selection.labelSelector || label !== undefined || metadata?.labels?.[managedByLabel] === 'Helm';
    const interest = {
      follower,
      feed,
      place: placeOf(ref),
      version: isVisible ? metadata?.resourceVersion : undefined,
    };
    feed.interests.add(interest.place, interest);
    return interest;
  }

  #remove(interest: Interest): void {
    const { feed, place } = interest;
    feed.interests.delete(place, interest);
    if (!feed.interests.isEmpty) return;
    feed.stop.abort();
    this.#feeds.delete(feed.key);
  }
}

import { DavitError } from '../base/error.ts';
import type { Incoming } from './connections.ts';
import { ApiError, type FailureStatus, hasStatus, isLasting } from './errors.ts';
import { readLines } from './replies.ts';
import { backoffMs } from './retry.ts';
import type { Transport } from './transport.ts';
import type { KubeObject, ObjectList, WatchEvent, WatchOptions } from './types.ts';
import { pause } from './waiting.ts';

/** One selection, as the watch loop needs it. */
interface WatchSource {
  action: string;
  list(): Promise<ObjectList>;
  open(resourceVersion: string): Promise<Incoming>;
  /** Gives an object the selection's `apiVersion` and `kind`. */
  label(object: KubeObject): KubeObject;
}

type Step = { type: 'listed'; items: KubeObject[] } | { type: 'event'; event: WatchEvent };

const eventTypes: Record<string, WatchEvent['type']> = { ADDED: 'added', MODIFIED: 'modified', DELETED: 'deleted' };

/** An API server that has just started refuses everyone until it has read the roles. */
const startingUpMs = 30_000;

/** The server no longer has the version to go on from or, after a restore, has not reached it. */
function needsList(error: unknown): boolean {
  return (
    hasStatus(error, 410) ||
    (error instanceof ApiError && error.causes.some(({ reason }) => reason === 'ResourceVersionTooLarge'))
  );
}

function mayPass(error: unknown): boolean {
  if (error instanceof ApiError) return error.status >= 500 || [408, 410, 429].includes(error.status);
  if (!(error instanceof DavitError)) return true;
  return error.code === 'unreachable' ? !isLasting(error) : error.code === 'api-unavailable';
}

/** Everything that happens to a selection, without end. It throws only what trying again cannot mend. */
async function* follow(transport: Transport, source: WatchSource, options: WatchOptions): AsyncGenerator<Step> {
  const { from, signal } = options;
  let position = from;
  let hasOpened = false;
  let refusedSince: number | undefined;
  for (let failures = 0; ; ) {
    const startedAt = performance.now();
    let hasAdvanced = false;
    let askedWaitMs = 0;
    let isOpen = false;
    try {
      if (!position) {
        const { items, resourceVersion } = await source.list();
        position = resourceVersion;
        yield { type: 'listed', items };
      }
      const stream = await source.open(position);
      [isOpen, hasOpened, refusedSince] = [true, true, undefined];
      options.onConnection?.(undefined);
      for await (const lines of readLines(stream)) {
        for (const line of lines) {
          const { type, object } = transport.parse<{ type: string; object: KubeObject }>(line, source.action);
          if (type === 'ERROR') throw new ApiError(source.action, object as unknown as FailureStatus);
          hasAdvanced ||= position !== object.metadata.resourceVersion;
          position = object.metadata.resourceVersion;
          // A bookmark only moves the position.
          const eventType = eventTypes[type];
          if (eventType) yield { type: 'event', event: { type: eventType, object: source.label(object) } };
        }
      }
    } catch (error) {
      const mayBeStartingUp =
        hasOpened && hasStatus(error, 403) && performance.now() - (refusedSince ??= performance.now()) < startingUpMs;
      if (signal.aborted || !transport.wasReached || !(mayBeStartingUp || mayPass(error))) throw error;
      if (needsList(error)) position = undefined;
      if (error instanceof ApiError) askedWaitMs = Math.min(error.retryAfterMs, transport.timing.silenceMs);
      else if (!isOpen) options.onConnection?.(error);
    }
    // A server that ends each watch at once, even without an error, must not be asked in a tight loop.
    if (hasAdvanced || performance.now() - startedAt > transport.timing.watchSeconds * 500) failures = 0;
    await pause(askedWaitMs + backoffMs(failures++), transport.closed, signal);
  }
}

/** Runs until the signal aborts or the transport closes. An error thrown by a callback ends the watch with that error. */
export async function runWatch(transport: Transport, source: WatchSource, options: WatchOptions): Promise<void> {
  const isOver = (): boolean => options.signal.aborted || transport.closed.aborted;
  try {
    for await (const step of follow(transport, source, options)) {
      if (isOver()) return;
      if (step.type === 'listed') options.onList(step.items);
      else options.onEvent(step.event);
    }
  } catch (error) {
    if (!isOver()) throw error;
  }
}

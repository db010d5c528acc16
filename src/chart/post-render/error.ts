import { DavitError } from '../../base/error.ts';

/** A fault in a patch. The message names fields and never values, since the patch or its object may be a Secret. */
export function patchError(message: string): DavitError {
  return new DavitError('post-render', message);
}

/** Runs `step`, and starts the message of a fault in it with `context`. */
export function within<T>(context: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw error instanceof DavitError ? patchError(`${context}: ${error.message}`) : error;
  }
}

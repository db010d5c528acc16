export interface ErrorDetails {
  /** What the user can do about it. */
  hint?: string;
  cause?: unknown;
}

/** A failure meant for the user: the message says what and where, and `code` is stable for programs. */
export class DavitError extends Error {
  readonly code: string;
  readonly hint: string | undefined;

  constructor(code: string, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.name = 'DavitError';
    this.code = code;
    this.hint = details.hint;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The message and, on a line of its own, the hint. */
export function describeError(error: unknown): string {
  return error instanceof DavitError && error.hint ? `${error.message}\n${error.hint}` : messageOf(error);
}

/** Starts the message of a failure with the file or folder that it is about. */
export function naming<T>(place: string, task: () => T): T {
  try {
    return task();
  } catch (cause) {
    if (!(cause instanceof DavitError)) throw cause;
    throw new DavitError(cause.code, `${place}: ${cause.message}`, { hint: cause.hint, cause });
  }
}

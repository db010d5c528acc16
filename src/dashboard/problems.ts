import { DavitError } from '../base/error.ts';
import { type Failure, failureOf } from '../graph/converge.ts';
import { hasStatus } from '../kube/errors.ts';
import type { Problem } from './api.ts';

/** Says what is wrong with each field of a form. */
export class FormError extends DavitError {
  readonly fields: Record<string, string>;

  constructor(fields: Record<string, string>) {
    const faults = Object.entries(fields).map((fault) => fault.join(' '));
    super('invalid-settings', faults.join('; '));
    this.fields = fields;
  }
}

export function errorOf({ code, message, hint }: Failure): DavitError {
  return new DavitError(code, message, { hint });
}

export function problemOf(error: unknown): Problem {
  const failure = failureOf(error);
  if (error instanceof FormError) return { ...failure, fields: error.fields };
  // An error that has been masked has lost its status.
  const isForbidden =
    hasStatus(error, 403) || (failure.code === 'api-error' && / is forbidden: User /.test(failure.message));
  return isForbidden ? { ...failure, code: 'forbidden' } : failure;
}

/** 401 is for the dashboard's own token. A cluster that refuses the user's credentials is a 502. */
const statuses: [status: number, codes: RegExp][] = [
  [400, /^(invalid-|usage$)/],
  [401, /^unauthorized$/],
  [403, /^(forbidden|source-not-allowed)$/],
  [404, /not-(found|installed)$/],
  [409, /^(plan-outdated|superseded|managed-elsewhere|busy|suspended)$/],
  [500, /^internal$/],
  [502, /^(unreachable|api-error|api-unavailable)$/],
];

export function statusOf({ code }: Problem): number {
  return statuses.find(([, codes]) => codes.test(code))?.[0] ?? 422;
}

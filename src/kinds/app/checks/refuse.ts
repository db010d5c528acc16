import { DavitError } from '../../../base/error.ts';
import type { Refusal } from '../values/facts.ts';

/** Throws every reason at once, under the code of the first. */
export function refuse(appName: string, refusals: readonly Refusal[]): void {
  const [first] = refusals;
  if (!first) return;
  const messages = [...new Set(refusals.map(({ message }) => message))];
  const message =
    messages.length === 1
      ? `${appName} ${first.message}`
      : `${appName} cannot be installed:${messages.map((one) => `\n- it ${one}`).join('')}`;
  const hints = new Set(refusals.flatMap(({ hint }) => hint ?? []));
  throw new DavitError(first.code, message, { hint: [...hints].join(' ') || undefined });
}

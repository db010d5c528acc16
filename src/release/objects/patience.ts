import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/error.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import type { Run } from '../run.ts';

const controllerPatienceMs = 15_000;

/** What one of the cluster's controllers is about to put right. */
function awaitsController(error: unknown): boolean {
  const notYet =
    /serviceaccount "default" not found|status unknown for quota|could not find the requested resource|create not allowed while/;
  return hasStatus(error, 403, 404, 405) && notYet.test(error.serverMessage);
}

export function awaitsWebhook(error: unknown): boolean {
  return hasStatus(error, 500) && error.serverMessage.includes('failed calling webhook');
}

/** `patienceFor` says for how many milliseconds a refusal is worth another try. */
async function retry<T>(run: Run, patienceFor: (error: unknown) => number, work: () => Promise<T>): Promise<T> {
  const started = performance.now();
  for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 1000)) {
    try {
      return await work();
    } catch (error) {
      if (performance.now() - started >= Math.min(patienceFor(error), run.timeoutMs)) throw error;
      run.progress('waiting', messageOf(error));
      await sleep(pauseMs, undefined, run.call);
    }
  }
}

/** Tries again for as long as the work is refused for coming too early, as before a webhook's pod has started. */
export function onceItsTime<T>(run: Run, work: () => Promise<T>): Promise<T> {
  const patienceFor = (error: unknown): number => {
    if (awaitsWebhook(error)) return run.timeoutMs;
    return isKindNotServed(error) || awaitsController(error) ? controllerPatienceMs : 0;
  };
  return retry(run, patienceFor, work);
}

export function patiently<T>(run: Run, write: () => Promise<T>): Promise<T> {
  return onceItsTime(run, () => run.session.inTurn(write));
}

/** A dry run waits only for the cluster. What it needs of this run has yet to be written. */
export function dryRunPatiently<T>(run: Run, check: () => Promise<T>): Promise<T> {
  const patienceFor = (error: unknown): number => (awaitsController(error) ? controllerPatienceMs : 0);
  return retry(run, patienceFor, () => run.session.inTurn(check));
}

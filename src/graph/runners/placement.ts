// Where a runner's own objects go, and what they are called.
import { isNamespaceMissing, createNamespace } from '../../release/rollout/namespace.ts';
import { Run } from '../../release/run.ts';
import { sha256 } from '../../source/digest.ts';

/** Not for anything secret: it can be checked against a guess. */
export function fingerprint(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 10);
}

function inNamespace<T>(run: Run, namespace: string, work: (there: Run) => Promise<T>): Promise<T> {
  const { release, session, timeoutMs, signal } = run;
  const onProgress: Run['options']['onProgress'] = ({ phase, message }) => run.progress(phase, message);
  return Run.perform(session, { name: release.name, namespace }, { timeoutMs, signal, onProgress }, work);
}

/** Whether a namespace is missing, or on its way out. */
export function lacksNamespace(run: Run, namespace: string): Promise<boolean> {
  return inNamespace(run, namespace, (there) => isNamespaceMissing(there, 'peek'));
}

/** Creates a namespace that is missing. One that is being deleted is waited out first. */
export function ensureNamespace(run: Run, namespace: string): Promise<void> {
  return inNamespace(run, namespace, async (there) => {
    if (await isNamespaceMissing(there, 'wait')) await createNamespace(there);
  });
}

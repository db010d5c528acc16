import { DavitError } from '../../../base/error.ts';
import { describeRef, refOf } from '../../../kube/refs.ts';
import type { KubeObject } from '../../../kube/types.ts';
import { selectOne } from '../../../release/cluster/shared-watches.ts';
import type { Run } from '../../../release/run.ts';
import { describeVerdict, requestedAt, verdictOf } from './conditions.ts';

/** Flux gets the timeout once for the rollout, and once more to undo it and say why. */
const timeoutsAllowed = 2;

/** Waits until Flux has deployed the generation that was just read or written, and gives the HelmRelease as it is then. */
export async function awaitFlux(run: Run, written: KubeObject, source: KubeObject): Promise<KubeObject> {
  if (verdictOf(written).state === 'ready') return written;
  const { name, uid, generation = 0, annotations } = written.metadata;
  const subject = describeRef(refOf(written));
  let awaited = subject;
  const wait = (signal: AbortSignal): Promise<KubeObject> =>
    new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason), { once: true });
      const supersede = (how: string): void =>
        reject(new DavitError('superseded', `the ${subject} was ${how} meanwhile`));
      let hasCaughtUp = false;
      const look = (): void => {
        const error = releases.error ?? sources.error;
        if (error !== undefined) return reject(error);
        const seen = releases.get(name);
        // A shared watch can lag behind the reply to our own write.
        hasCaughtUp ||=
          seen?.metadata.uid === uid &&
          (seen?.metadata.generation ?? 0) >= generation &&
          seen?.metadata.annotations?.[requestedAt] === annotations?.[requestedAt];
        const current = hasCaughtUp ? seen : written;
        if (!current || current.metadata.deletionTimestamp) return supersede('deleted');
        if (current.metadata.generation !== generation) return supersede('changed');
        const verdict = verdictOf(current);
        if (verdict.state === 'ready') return resolve(current);
        const lines = [`${subject}: ${describeVerdict(verdict)}`];
        const origin = sources.get(source.metadata.name);
        const ofSource = origin && verdictOf(origin);
        if (ofSource?.message && ofSource.state !== 'ready')
          lines.push(`${describeRef(refOf(source))}: ${describeVerdict(ofSource)}`);
        const text = lines.join('\n');
        if (verdict.state === 'failed' || ofSource?.state === 'failed')
          return reject(new DavitError('flux-failed', text));
        if (text !== awaited) run.progress('waiting', text);
        awaited = text;
      };
      const releases = run.session.watches.listen(selectOne(refOf(written)), look, signal);
      const sources = run.session.watches.listen(selectOne(refOf(source)), look, signal);
      look();
    });
  return run.withTimeout(wait, () => awaited, run.timeoutMs * timeoutsAllowed);
}

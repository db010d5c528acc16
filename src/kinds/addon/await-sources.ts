import { type GraphOptions, type ReleaseNode, withOverrides } from '../../graph/converge.ts';
import type { Session } from '../../release/session.ts';
import { type DataRead, readData } from '../references.ts';
import { describeSource } from '../release/values.ts';
import type { Addon } from './node.ts';

/** Waits for the ConfigMaps and Secrets of `valuesFrom`. After the timeout, the deploy reports what is still missing. */
export async function awaitSources(
  session: Session,
  { resource, references }: Addon,
  { release, options }: ReleaseNode,
  { signal, overrides, onProgress }: GraphOptions,
): Promise<void> {
  const timeout = AbortSignal.timeout(Math.ceil(withOverrides(options, overrides).timeoutMs ?? 0));
  const waiting = AbortSignal.any(signal ? [signal, timeout] : [timeout]);
  for (const source of resource.spec.valuesFrom) {
    const name = source.secret ?? source.configMap;
    if (name === undefined || source.optional) continue;
    while (!timeout.aborted) {
      let last: DataRead | undefined;
      const onData = (read: DataRead): void => void (last = read);
      const data = await readData({ ...references, onData }, source.secret ? 'Secret' : 'ConfigMap', name);
      if (data?.has(source.key) || !last) break;
      const message = `${describeSource(source, references.namespace)} does not exist yet`;
      onProgress?.({ release, phase: 'waiting', message });
      const seen = last.object?.metadata.resourceVersion;
      // One that came in a file has no version, and will not change.
      if (last.object && !seen) return;
      await session.watches
        .until(last.ref, (now) => now !== undefined && now.metadata.resourceVersion !== seen, waiting)
        .catch((error: unknown) => (timeout.aborted ? undefined : Promise.reject(error)));
    }
  }
}

import { DavitError } from '../base/error.ts';
import { unicodeEscape } from '../base/text.ts';
import type { Chart, ChartDependency } from '../chart/types.ts';
import { sha256 } from './digest.ts';

/** Helm hashes Go's JSON: fields in the struct's order, empty ones left out, map keys sorted. */
function asGoStruct(dependency: ChartDependency): object {
  const imports = dependency['import-values']?.map((item) =>
    typeof item === 'string' ? item : Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))),
  );
  return {
    name: dependency.name,
    version: dependency.version || undefined,
    repository: dependency.repository ?? '',
    condition: dependency.condition || undefined,
    tags: dependency.tags?.length ? dependency.tags : undefined,
    enabled: dependency.enabled || undefined,
    'import-values': imports?.length ? imports : undefined,
    alias: dependency.alias || undefined,
  };
}

function digestOf(value: unknown): string {
  return `sha256:${sha256(JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, unicodeEscape))}`;
}

/**
 * The dependencies at their locked versions; undefined without a lock file. `declared` has repository aliases replaced by
 * URLs, as Helm has them when it writes the lock.
 */
export function lockedDependencies(chart: Chart, declared: ChartDependency[]): ChartDependency[] | undefined {
  const { lock, metadata } = chart;
  if (!lock) return undefined;
  const legacy = metadata.apiVersion === 'v1';
  const digests = [digestOf([declared.map(asGoStruct), lock.dependencies.map(asGoStruct)])];
  if (legacy) digests.push(digestOf({ dependencies: metadata.dependencies?.map(asGoStruct) }));
  if (digests.includes(lock.digest ?? '')) return lock.dependencies;
  const stem = legacy ? 'requirements' : 'Chart';
  throw new DavitError('stale-lock', `chart ${metadata.name}: ${stem}.lock is out of sync with ${stem}.yaml`, {
    hint: 'Run "helm dependency update" on the chart, or remove the lock file to fetch by range.',
  });
}

import { spend } from '../go/budget.ts';
import type { Dict } from '../go/value.ts';
import { copyValues, mapAt, mapUnder, shareMissing } from './coalesce.ts';
import type { ChartDependency } from './types.ts';

function importPaths(dependency: ChartDependency): { child: string; parent: string }[] {
  return (dependency['import-values'] ?? []).map((entry) =>
    typeof entry === 'string' ? { child: `exports.${entry}`, parent: '.' } : entry,
  );
}

/** The dependency with each short form of `import-values` written out, as templates and release records see it. */
export function withImportPaths(dependency: ChartDependency): ChartDependency {
  return dependency['import-values'] ? { ...dependency, 'import-values': importPaths(dependency) } : dependency;
}

/** In Helm a null that was imported earlier is also written into the subchart's map that is imported next. */
function spreadNulls(imported: Dict, source: Dict): void {
  spend(imported.size);
  imported.forEach((value, key) => {
    const inside = mapAt(source, key);
    if (value === null) source.set(key, null);
    else if (value instanceof Map && inside && inside !== value) spreadNulls(value, inside);
  });
}

/** A chart's defaults, its subcharts' included, with what it imports. Its own values win, then earlier imports. */
export function withImports(
  defaults: Dict,
  dependencies: readonly ChartDependency[],
  onMissing: (path: string) => void,
): Dict {
  const imported: Dict = new Map();
  for (const dependency of dependencies) {
    for (const { child, parent } of importPaths(dependency)) {
      const from = `${dependency.name}.${child}`;
      const found = mapUnder(defaults, from.split('.'));
      if (!found) {
        onMissing(from);
        continue;
      }
      const keys = parent === '.' ? [] : parent.split('.');
      // Later imports write through to the subchart's own map, unless that is empty.
      const shared: Dict = found.size > 0 ? found : new Map();
      const source = keys.reduceRight<Dict>((inner, key) => new Map([[key, inner]]), shared);
      spreadNulls(imported, source);
      shareMissing(imported, source);
    }
  }
  if (imported.size === 0) return defaults;
  const merged = copyValues(defaults);
  shareMissing(merged, imported);
  return merged;
}

import { DavitError } from '../base/error.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { allocate, COST, LimitError, spend } from '../go/budget.ts';
import { satisfies } from '../go/semver.ts';
import { type Dict, fromJson, toJson, type Value } from '../go/value.ts';
import { coalesce, combineDefaults, copyValues, mapAt, mapUnder, shareMissing, type ValuesLayer } from './coalesce.ts';
import { withImportPaths, withImports } from './import-values.ts';
import type { Chart, ChartDependency } from './types.ts';

/** A chart as one render uses it: under its alias, without its disabled subcharts, with its imported values. */
export interface ChartNode extends ValuesLayer {
  readonly chart: Chart;
  /** The enabled ones, as Helm rewrites them. */
  readonly dependencies: readonly ChartDependency[];
  readonly subcharts: readonly ChartNode[];
}

interface ResolvedChart {
  readonly root: ChartNode;
  readonly warnings: readonly string[];
}

/** A node while it is being resolved. Its defaults hold only what a condition or a tag can read. */
interface Draft extends ValuesLayer {
  readonly chart: Chart;
  /** The nulls of this chart's own values, and of the charts above it. */
  readonly nulls: Dict;
  /** Undefined and empty differ: Helm leaves a chart without a list as it is, and so the charts below it. */
  dependencies: ChartDependency[] | undefined;
  subcharts: Draft[];
}

const MAX_CHARTS = 10_000;
const REMEMBERED_TREES = 16;
const STEPS_PER_KEY = 4;
const STEPS_PER_VERSION_CHECK = 20;

function subchartNames(chart: Chart, names = new Set<string>()): Set<string> {
  for (const { alias } of chart.metadata.dependencies ?? []) if (alias) names.add(alias);
  for (const subchart of chart.subcharts) subchartNames(subchart, names.add(subchart.metadata.name));
  return names;
}

/** Every key that lies on the way to a condition or a tag. */
function switchKeys(chart: Chart, keys = subchartNames(chart, new Set(['tags', 'global']))): Set<string> {
  for (const { condition = '', tags = [] } of chart.metadata.dependencies ?? [])
    for (const key of [...condition.trim().split(/[.,]/), ...tags]) keys.add(key);
  for (const subchart of chart.subcharts) switchKeys(subchart, keys);
  return keys;
}

/** The part of some values that can switch a subchart: usually a handful of keys out of thousands. */
function switchesIn(values: JsonObject, keys: ReadonlySet<string>): Dict {
  const switches: Dict = new Map();
  for (const key in values) {
    spend(STEPS_PER_KEY);
    if (!keys.has(key)) continue;
    const value = values[key];
    if (isObject(value)) switches.set(key, switchesIn(value, keys));
    else switches.set(key, value === null || typeof value === 'boolean' ? value : '');
  }
  return switches;
}

function nullsIn(values: JsonObject): Dict {
  const nulls: Dict = new Map();
  for (const key in values) {
    spend(STEPS_PER_KEY);
    const value = values[key];
    const inside = isObject(value) ? nullsIn(value) : undefined;
    if (value === null || inside?.size) nulls.set(key, inside ?? null);
  }
  return nulls;
}

function withKeysOf(base: Dict | undefined, over: Dict | undefined): Dict {
  const merged = copyValues(over ?? new Map());
  if (base) shareMissing(merged, base);
  return merged;
}

/** A chart's defaults hold a copy of its globals for each subchart, so a null over a global must reach those too. */
function withErasedGlobals(erased: Dict, subcharts: readonly Draft[]): Dict {
  const globals = mapAt(erased, 'global');
  if (!globals) return erased;
  const copies = subcharts.map(
    (draft) => [draft.name, withErasedGlobals(new Map([['global', globals]]), draft.subcharts)] as const,
  );
  return withKeysOf(new Map(copies), erased);
}

class Resolver {
  readonly warnings: string[] = [];
  readonly #keys: ReadonlySet<string>;
  #charts = 0;

  constructor(keys: ReadonlySet<string>) {
    this.#keys = keys;
  }

  /** A chart with the subcharts that lie in its `charts/`, each under its own name. */
  draft(chart: Chart, name: string, parent: Draft | undefined): Draft {
    if (++this.#charts > MAX_CHARTS) throw new LimitError(`the chart passed the limit of ${MAX_CHARTS} subcharts`);
    // Every alias gets a copy of the chart's description.
    allocate(COST.item * JSON.stringify(chart.metadata).length);
    const globalNulls = mapAt(parent?.nulls, 'global');
    const erased = withKeysOf(globalNulls && new Map([['global', globalNulls]]), mapAt(parent?.nulls, name));
    const draft: Draft = {
      chart,
      name,
      defaults: switchesIn(chart.values, this.#keys),
      erased: erased.size > 0 ? erased : undefined,
      nulls: chart.subcharts.length > 0 ? withKeysOf(nullsIn(chart.values), erased) : erased,
      dependencies: chart.metadata.dependencies,
      subcharts: [],
    };
    draft.subcharts = chart.subcharts.map((subchart) => this.draft(subchart, subchart.metadata.name, draft));
    return draft;
  }

  /** Undeclared subcharts first, then one copy for each dependency whose version is there. */
  #applyAliases(parent: Draft, dependencies: ChartDependency[]): void {
    const byName = new Map<string, Draft[]>();
    for (const draft of parent.subcharts) if (!byName.get(draft.name)?.push(draft)) byName.set(draft.name, [draft]);
    const matched = new Set<Draft>();
    const declared = dependencies.flatMap(({ name, version = '', alias }) => {
      const candidates = byName.get(name) ?? [];
      spend(candidates.length * STEPS_PER_VERSION_CHECK);
      const matches = candidates.filter(({ chart }) => satisfies(chart.metadata.version, version));
      for (const match of matches) matched.add(match);
      return matches.slice(0, 1).map((match) => (alias ? this.draft(match.chart, alias, parent) : match));
    });
    parent.subcharts = [...parent.subcharts.filter((draft) => !matched.has(draft)), ...declared];
  }

  #switchAt(values: Dict, path: string[]): boolean | undefined {
    const value = mapUnder(values, path.slice(0, -1))?.get(path.at(-1) ?? '');
    if (typeof value === 'boolean') return value;
    if (value === '') this.warnings.push(`the value ${path.join('.')} is not true or false, so it switches nothing`);
    return undefined;
  }

  #isEnabled({ condition = '', tags = [] }: ChartDependency, values: Dict, prefix: string): boolean {
    for (const path of condition.trim().split(',')) {
      const decision = path ? this.#switchAt(values, (prefix + path).split('.')) : undefined;
      if (decision !== undefined) return decision;
    }
    const votes = tags.map((tag) => this.#switchAt(values, ['tags', tag]));
    return votes.includes(true) || !votes.includes(false);
  }

  /**
   * Drops the disabled subcharts, from the top down. `values` is the root's map at every level, as in Helm: a
   * subchart's defaults are laid under it, so its own `tags` count, and its conditions are found under `prefix`.
   */
  select(parent: Draft, values: Dict, prefix: string): void {
    if (!parent.dependencies) return;
    this.#applyAliases(parent, parent.dependencies);
    coalesce(parent, values);
    const disabled = new Set<string>();
    const enabled = parent.dependencies.flatMap((dependency) => {
      const name = dependency.alias ?? dependency.name;
      if (this.#isEnabled(dependency, values, prefix)) return [{ ...dependency, name, enabled: true }];
      disabled.add(name);
      return [];
    });
    parent.dependencies = enabled.length > 0 ? enabled : undefined;
    parent.subcharts = parent.subcharts.filter(({ name }) => !disabled.has(name));
    for (const subchart of parent.subcharts) {
      const inner = `${prefix}${subchart.name}.`;
      // Only the keys that this subchart can read are copied, or many subcharts would cost quadratic time.
      const wanted = subchartNames(subchart.chart, new Set(['tags', 'global', inner.slice(0, inner.indexOf('.'))]));
      const picked = [...wanted].filter((key) => values.has(key)).map((key): [string, Value] => [key, values.get(key)]);
      this.select(subchart, copyValues(new Map(picked)), inner);
    }
  }

  /** Gives each chart its full defaults, from the bottom up. Imports read defaults only, never the user's values. */
  finish({ chart, name, erased, dependencies, subcharts }: Draft): ChartNode {
    const node: ChartNode = {
      chart,
      name,
      erased: erased && withErasedGlobals(erased, subcharts),
      defaults: fromJson(chart.values),
      dependencies: dependencies?.map(withImportPaths) ?? [],
      subcharts: subcharts.map((subchart) => this.finish(subchart)),
    };
    if (!dependencies) return node;

    const defaults = withImports(combineDefaults(node), node.dependencies, (from) =>
      this.warnings.push(`${name} imports ${from}, which is not a map of values`),
    );
    return { ...node, defaults };
  }
}

const remembered = new WeakMap<Chart, { keys: Set<string>; trees: Map<string, ResolvedChart> }>();

/** Applies aliases, tags, conditions and `import-values`. Values that set the same switches share one result. */
export function resolveChart(chart: Chart, values: JsonObject): ResolvedChart {
  const { keys, trees } = remembered.get(chart) ?? { keys: switchKeys(chart), trees: new Map<string, ResolvedChart>() };
  remembered.set(chart, { keys, trees });
  const switches = switchesIn(values, keys);
  const signature = JSON.stringify(toJson(switches));
  let resolved = trees.get(signature);
  if (!resolved) {
    const resolver = new Resolver(keys);
    const root = resolver.draft(chart, chart.metadata.name, undefined);
    resolver.select(root, switches, '');
    resolved = { root: resolver.finish(root), warnings: resolver.warnings };
    if (trees.size === REMEMBERED_TREES) trees.clear();
    trees.set(signature, resolved);
  }
  return resolved;
}

/** Helm asks this of the outermost chart only, and even of a dependency that is switched off. */
export function missingDependencies(chart: Chart, wanted = chart.metadata.dependencies ?? []): ChartDependency[] {
  const present = new Set(chart.subcharts.map(({ metadata }) => metadata.name));
  return wanted.filter(({ name }) => !present.has(name));
}

export function incompleteChart(chart: Chart, missing: ChartDependency[], hint: string): DavitError {
  const names = missing.map(({ name }) => name).join(', ');
  const message = `chart ${chart.metadata.name}: found in Chart.yaml, but missing in charts/ directory: ${names}`;
  return new DavitError('dependency-missing', message, { hint });
}

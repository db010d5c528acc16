import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Environment } from '../../base/directories.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import { mapLimited } from '../../base/limit.ts';
import { annotationNames, sdkFinalizers, wishesOf } from '../../kinds/watched/annotations.ts';
import { type Operator, WatchedResource } from '../../kinds/watched/expand.ts';
import { parseWatches, type Watch } from '../../kinds/watched/watches-file.ts';
import { kindOf } from '../../kube/refs.ts';
import { createChartStore } from '../../source/store.ts';
import type { ChartStore } from '../../source/types.ts';
import { readUserFile } from '../../source/user-files.ts';
import { finalizer, type ManagedKind } from '../kinds.ts';
import type { Log } from '../log.ts';
import { presentWatchedStatus, readWatchedStatus } from './status.ts';

interface WatchedOptions {
  file: string;
  env: Environment;
  /** Empty for the controller's own choice. */
  namespaces: readonly string[];
  /** Where the releases of a cluster-scoped kind go. */
  homeNamespace: string;
  /** For a watch and a resource that give none. Zero means never. */
  reconcilePeriodMs: number;
  log: Log;
}

/** A resource's author picks its period, and must not be able to keep the controller busy with it. */
const shortestPeriodMs = 1000;
const longestPeriodMs = 24 * 24 * 3_600_000;

async function operatorOf(
  watch: Watch,
  charts: ChartStore,
  { file, homeNamespace }: WatchedOptions,
): Promise<Operator> {
  // Operator SDK looks in the working directory, which in its images is also the file's.
  const path = existsSync(watch.chart) ? resolve(watch.chart) : resolve(dirname(file), watch.chart);
  const loadChart: Operator['loadChart'] = (signal) => charts.load({ path }, { signal });
  const chart = await loadChart(undefined).catch((cause: unknown) => {
    throw new DavitError('invalid-watches', `${file}: the chart of ${watch.kind}: ${messageOf(cause)}`, { cause });
  });
  return { ...watch, chartName: chart.metadata.name, loadChart, homeNamespace };
}

function managedKind(operator: Operator, namespace: string | undefined, defaultPeriodMs: number): ManagedKind {
  const { apiVersion, kind, labelSelector, homeNamespace } = operator;
  return {
    selection: { apiVersion, kind, labelSelector, namespace },
    finalizers: [finalizer, ...sdkFinalizers],
    isDependency: false,
    versionOf: ({ metadata }) =>
      JSON.stringify([metadata.generation, Object.values(annotationNames).map((name) => metadata.annotations?.[name])]),
    declare(object) {
      const resource = new WatchedResource(object, operator);
      const periodMs = wishesOf(object).periodMs ?? operator.reconcilePeriodMs ?? defaultPeriodMs;
      return {
        isSuspended: false,
        dependsOn: [],
        resyncMs: periodMs > 0 ? Math.min(Math.max(periodMs, shortestPeriodMs), longestPeriodMs) : undefined,
        ignoresChanges: !operator.watchDependents,
        expand: (references) => resource.expand(references),
      };
    },
    userOf: () => undefined,
    readStatus: (object) => readWatchedStatus(object, homeNamespace),
    presentStatus: presentWatchedStatus,
  };
}

/** Two versions of one kind show the same objects, which cannot be released twice. */
function withoutRepeats(watches: readonly Watch[], log: Log): Watch[] {
  return watches.filter((watch) => {
    const first = watches.find(
      (other) => kindOf(other) === kindOf(watch) && other.labelSelector === watch.labelSelector,
    );
    if (first !== watch)
      log('warn', `${watch.kind} is watched as ${first?.apiVersion}, so ${watch.apiVersion} is left out`);
    return first === watch;
  });
}

/** The kinds of a watches file. Its charts are the administrator's, so they get the controller's rights and no limits. */
export async function watchedKinds(options: WatchedOptions): Promise<ManagedKind[]> {
  const { file, env, namespaces, log } = options;
  const watches = withoutRepeats(parseWatches(readUserFile(file, 'the watches file'), file, env), log);
  if (watches.length === 0) throw new DavitError('invalid-watches', `${file} lists no watch`);
  for (const { kind, overrides } of watches) {
    for (const { path, unset, isVoid } of overrides.filter(({ unset }) => unset.length > 0)) {
      const effect = isVoid ? 'is left out' : 'has empty text there';
      log('warn', `${unset.join(', ')} is not set, so the override ${path} of ${kind} ${effect}`);
    }
  }
  const charts = createChartStore({ env });
  const operators = await mapLimited(watches, 4, (watch) => operatorOf(watch, charts, options));
  return operators.flatMap((operator) =>
    (namespaces.length > 0 ? namespaces : [undefined]).map((namespace) =>
      managedKind(operator, namespace, options.reconcilePeriodMs),
    ),
  );
}

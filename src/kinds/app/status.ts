import type { JsonObject } from '../../base/json.ts';
import type { Kube } from '../../kube/types.ts';
import type { ReleaseRef } from '../../release/types.ts';
import type { AuthLevel } from './manifest/types.ts';
import { type AppRecord, type AppState, latestOf, listAppRecords } from './record.ts';

interface EntranceSummary {
  name: string;
  title: string;
  url: string;
  level: AuthLevel;
  /** Why nothing answers at `url`. */
  unexposed?: string;
}

/** What may be shown of an App. It holds no secret. */
export interface AppSummary {
  /** Of the resource. */
  name: string;
  namespace: string;
  /** The app's own name, as in its namespaces and hosts. */
  app: string;
  title: string;
  owner: string;
  version: string;
  state: AppState;
  /** Why it is stopped, or what went wrong last. */
  message?: string;
  managedBy: 'command' | 'controller';
  releases: (ReleaseRef & { revision: number })[];
  entrances: EntranceSummary[];
}

export function summaryOf(record: AppRecord): AppSummary {
  const { manager, state, message, stop } = record;
  const { identity, manifest, access, releases = [] } = latestOf(record) ?? {};
  const entrances = (state === 'uninstalled' ? [] : (access?.entrances ?? [])).map(
    ({ name, url, level, unexposed }) => ({
      name,
      title: manifest?.entrances.find((entrance) => entrance.name === name)?.title || name,
      url,
      level,
      unexposed,
    }),
  );
  return {
    name: manager.name,
    namespace: manager.namespace,
    app: identity?.name ?? '',
    title: manifest?.title ?? '',
    owner: identity?.owner ?? '',
    version: manifest?.version ?? '',
    state,
    message: stop?.message ?? message,
    managedBy: manager.via,
    releases: releases.map(({ name, namespace, revision }) => ({ name, namespace, revision })),
    entrances,
  };
}

/** The Apps of a namespace or of the cluster, from their records. Those that have left only data are `uninstalled`. */
export async function listApps(
  kube: Kube,
  { namespace, signal }: { namespace?: string; signal?: AbortSignal } = {},
): Promise<AppSummary[]> {
  return (await listAppRecords(kube, namespace, signal)).map(summaryOf);
}

/** The fields of the resource's `status` that are particular to an App. */
export function statusOf(record: AppRecord): JsonObject {
  const { state, app, owner, version, entrances } = summaryOf(record);
  return JSON.parse(JSON.stringify({ state, app, owner, version, entrances })) as JsonObject;
}

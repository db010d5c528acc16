import type { AppRecord, AppState } from '../../kinds/app/record.ts';
import { summaryOf } from '../../kinds/app/status.ts';
import { shellWord } from '../../sandbox/shell-word.ts';
import type { ActionName, Entrance, Row } from '../api.ts';
import { isWebAddress } from '../catalogs.ts';
import { chainGraph, type Releases } from './graphs.ts';
import { releaseId, targetOf } from './release-rows.ts';
import { isAbandoned, keptRow, type Verdict, verdictOfReleases } from './verdicts.ts';
import type { Kept } from './sources.ts';

const words: Record<AppState, string> = {
  installing: 'Installing',
  upgrading: 'Upgrading',
  'rolling-back': 'RollingBack',
  undoing: 'Undoing',
  running: 'Running',
  stopping: 'Stopping',
  stopped: 'Stopped',
  resuming: 'Resuming',
  uninstalling: 'Uninstalling',
  uninstalled: 'Uninstalled',
};

function verdictOf(kept: Kept<AppRecord>, { state, current, stop, message }: AppRecord, releases: Releases): Verdict {
  const status = words[state];
  if (state === 'running') return { message, ...verdictOfReleases(current?.releases ?? [], releases, status) };
  if (state === 'stopped')
    return { health: stop?.reason === 'unschedulable' ? 'failed' : 'off', status, message: stop?.message };
  if (state === 'uninstalled') return { health: 'off', status, message: 'Only its shared server runs.' };
  if (!isAbandoned(kept)) return { health: 'progressing', status, message };
  return { health: 'failed', status: 'Interrupted', message: message ?? `Its run stopped while ${state}.` };
}

function actionsOf({ state, current, previous, attempt }: AppRecord): ActionName[] {
  if (attempt) return ['cancel', 'uninstall'];
  if (!current || state === 'uninstalling') return ['uninstall'];
  const brake = state === 'stopped' || state === 'resuming' ? 'start' : 'stop';
  return previous ? [brake, 'rollback', 'uninstall'] : [brake, 'uninstall'];
}

/** Undefined for an App that has left only data. */
export function appRow(kept: Kept<AppRecord>, record: AppRecord, releases: Releases): Row | undefined {
  const { name, namespace, app, title, owner, version, state, ...summary } = summaryOf(record);
  if (state === 'uninstalled' && summary.releases.length === 0) return undefined;
  const chain = record.attempt?.target.releases ?? summary.releases;
  const entrances = summary.entrances.map(({ url, unexposed, ...entrance }): Entrance => {
    const command = ['davit', 'open', name, entrance.name, '-n', namespace].map(shellWord).join(' ');
    return !unexposed && isWebAddress(url) ? { ...entrance, url } : { ...entrance, command };
  });
  return {
    ...keptRow(targetOf('App', record.manager), kept),
    ...verdictOf(kept, record, releases),
    chart: { name: app, version },
    description: title,
    owner,
    entrances,
    releases: chain.map(releaseId),
    graph: chainGraph(chain, releases),
    actions: actionsOf(record),
  };
}

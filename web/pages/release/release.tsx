import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ReleaseDetail, Row, Target } from '../../../src/dashboard/api.ts';
import { useReply } from '../../data/client.ts';
import { idOf, live } from '../../data/live.ts';
import { kinds, pageOf } from '../../data/rows.ts';
import { useStore } from '../../data/store.ts';
import { Facts } from '../../ui/parts.tsx';
import { Answer } from '../../ui/states.tsx';
import { Ago, ChartLabel, words } from '../../ui/text.tsx';
import { Absent, TargetHeading } from '../resource.tsx';
import { DriftTab } from './drift.tsx';
import { HistoryTab } from './history.tsx';
import { ObjectsTab } from './objects.tsx';
import { ManifestTab, NotesTab, ValuesTab } from './revision.tsx';
import type { TabProps } from './tab.ts';

const tabs: { path?: string; label: string; Content: (props: TabProps) => JSX.Element }[] = [
  { label: 'Objects', Content: ObjectsTab },
  { path: 'drift', label: 'Drift', Content: DriftTab },
  { path: 'values', label: 'Values', Content: ValuesTab },
  { path: 'notes', label: 'Notes', Content: NotesTab },
  { path: 'manifest', label: 'Manifest', Content: ManifestTab },
  { path: 'history', label: 'History', Content: HistoryTab },
];

function Summary({ release: { history, manager } }: { release: ReleaseDetail }): JSX.Element {
  const { status, revision, chart, updated } = history[0]!;
  const facts = {
    Status: words(status),
    Revision: revision,
    Chart: chart && <ChartLabel chart={chart} />,
    'App version': chart?.appVersion,
    'Part of': manager && <a href={pageOf(manager)}>{`${kinds[manager.kind].label} ${manager.name}`}</a>,
    Updated: updated && <Ago time={updated} />,
  };
  return <Facts facts={facts} />;
}

interface ReleasePageProps {
  target: Target;
  tab: string | undefined;
  query: URLSearchParams;
}

export function ReleasePage({ target, tab, query }: ReleasePageProps): JSX.Element {
  const { rows, link } = useStore(live);
  const row: Row | undefined = rows.get(idOf(target));
  const place = { namespace: target.namespace, name: target.name };
  const stamp = `${row?.revision} ${row?.status} ${link === 'lost'}`;
  const detail = useReply('GET /api/release', place, { stamp });
  // A row knows only of workloads and Services, and the list of objects knows of all.
  const [unwellAt, setUnwellAt] = useState<string>();
  const heading: Row | undefined =
    row?.health === 'healthy' && unwellAt === stamp ? { ...row, health: 'degraded' } : row;
  const onHealth = (isWell: boolean): void => setUnwellAt(isWell ? undefined : stamp);
  const shown = tabs.find(({ path }) => path === tab) ?? tabs[0]!;
  return (
    <>
      <TargetHeading target={target} row={heading} />
      {detail.problem?.code === 'release-not-found' ? (
        <Absent target={target} />
      ) : (
        <Answer to={detail} what="the release">
          {(release) => (
            <>
              <Summary release={release} />
              <nav class="tabs" aria-label="Release">
                {tabs.map(({ path, label }) => (
                  <a key={label} href={pageOf(target, path)} aria-current={label === shown.label ? 'page' : undefined}>
                    {label}
                  </a>
                ))}
              </nav>
              <shown.Content
                place={place}
                history={release.history}
                row={row}
                stamp={stamp}
                query={query}
                onHealth={onHealth}
              />
            </>
          )}
        </Answer>
      )}
    </>
  );
}

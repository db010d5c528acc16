import type { JSX } from 'preact';
import type { RevisionSummary } from '../../../src/dashboard/api.ts';
import { planAction } from '../../actions/dialog.tsx';
import { useReply } from '../../data/client.ts';
import { setQuery } from '../../data/router.ts';
import { Card, Select } from '../../ui/parts.tsx';
import { Answer, Empty, Message } from '../../ui/states.tsx';
import { type State, Status } from '../../ui/status.tsx';
import { Ago, ChartLabel, words } from '../../ui/text.tsx';
import { Diff } from './diff.tsx';
import { namedRevision, revisionOptions, type TabProps } from './tab.ts';

function stateOf({ status }: RevisionSummary): State {
  if (status === 'deployed') return 'ready';
  if (status === 'failed') return 'failed';
  return status.startsWith('pending') || status === 'uninstalling' ? 'progressing' : 'off';
}

function Comparison(tab: TabProps): JSX.Element {
  const from = namedRevision(tab, 'from') ?? tab.history[1]!.revision;
  const to = namedRevision(tab, 'to') ?? tab.history[0]!.revision;
  const asked = useReply('GET /api/release/diff', { ...tab.place, from, to });
  const tools = Object.entries({ from, to }).map(([side, revision]) => (
    <Select
      key={side}
      label={words(side)}
      isLabelSeen
      value={String(revision)}
      options={revisionOptions(tab.history)}
      onChange={(value) => setQuery({ from, to, [side]: value })}
    />
  ));
  return (
    <div id="comparison" tabIndex={-1}>
      <Card title="Compare revisions" tools={tools}>
        <Answer to={asked} what="the differences">
          {({ sections }) =>
            sections.length > 0 ? (
              <Diff sections={sections} />
            ) : (
              <Empty icon="ok" title="No difference">
                <p>{`Revisions ${from} and ${to} have the same values, notes and objects.`}</p>
              </Empty>
            )
          }
        </Answer>
      </Card>
    </div>
  );
}

function compare(from: number, to: number): void {
  setQuery({ from, to });
  document.getElementById('comparison')?.focus();
}

export function HistoryTab(tab: TabProps): JSX.Element {
  const { place, history, row } = tab;
  const buttons = ({ revision }: RevisionSummary, index: number): JSX.Element => {
    const previous = history[index + 1];
    return (
      <div class="row-buttons">
        {index > 0 && row?.actions.includes('rollback') && (
          <button
            type="button"
            class="button"
            aria-label={`Roll back to revision ${revision}`}
            onClick={() => planAction({ action: 'rollback', target: { kind: 'HelmRelease', ...place }, revision })}
          >
            Roll back
          </button>
        )}
        {previous && (
          <button
            type="button"
            class="button"
            aria-label={`Changes in revision ${revision}`}
            onClick={() => compare(previous.revision, revision)}
          >
            Changes
          </button>
        )}
      </div>
    );
  };
  return (
    <>
      <Card title="History">
        <table class="history">
          <thead>
            <tr>
              <th>Revision</th>
              <th>Status</th>
              <th>Chart</th>
              <th>Description</th>
              <th class="time-column">Updated</th>
              <th>
                <span class="unseen">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {history.map((entry, index) => (
              <tr key={entry.revision}>
                <td data-label="Revision">
                  <strong>{entry.revision}</strong>
                </td>
                <td>
                  <Status state={stateOf(entry)} label={words(entry.status)} />
                </td>
                <td class="chart-column">
                  <ChartLabel chart={entry.chart} />
                </td>
                <td class="wide">
                  <Message text={entry.description} />
                </td>
                <td class="muted">
                  <Ago time={entry.updated} />
                </td>
                <td>{buttons(entry, index)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Card>
      {history.length > 1 && <Comparison {...tab} />}
    </>
  );
}

import type { JSX } from 'preact';
import type { Condition, Row, Target } from '../../src/dashboard/api.ts';
import { ActionButtons, AddonSwitch } from '../actions/buttons.tsx';
import { idOf, isFilling, live } from '../data/live.ts';
import { href } from '../data/router.ts';
import { failuresFirst, kinds } from '../data/rows.ts';
import { useStore } from '../data/store.ts';
import { Graph } from '../graph/graph.tsx';
import { Card, Facts, PageHeading } from '../ui/parts.tsx';
import { RowTable, trouble } from '../ui/row-table.tsx';
import { Empty, Loading, Message, Notice } from '../ui/states.tsx';
import { looks, Status } from '../ui/status.tsx';
import { Ago, ChartLabel, firstLine, words } from '../ui/text.tsx';
import { Entrances } from './apps.tsx';

export function TargetHeading({ target, row }: { target: Target; row: Row | undefined }): JSX.Element {
  return (
    <PageHeading
      title={target.name}
      icon={target.kind}
      parent={{ label: 'Overview', href: href([]) }}
      badge={row && <Status state={row.health} />}
      actions={
        row && (
          <>
            {row.kind === 'Addon' && <AddonSwitch row={row} />}
            <ActionButtons row={row} />
          </>
        )
      }
    >
      {kinds[target.kind].label} in <a href={href([], { namespace: target.namespace })}>{target.namespace}</a>
      {row?.description && ` · ${row.description}`}
    </PageHeading>
  );
}

export function Absent({ target }: { target: Target }): JSX.Element {
  return (
    <Card>
      <Empty icon="search" title={`${target.name} is not in ${target.namespace}`}>
        <p>It has been removed, it was never there, or you may not see it.</p>
        <a class="button" href={href([])}>
          Go to the overview
        </a>
      </Empty>
    </Card>
  );
}

function Conditions({ conditions }: { conditions: Condition[] }): JSX.Element {
  return (
    <Card title="Conditions">
      <table>
        <thead>
          <tr>
            <th>Type</th>
            <th>Status</th>
            <th>Reason</th>
            <th>Message</th>
            <th class="time-column">Since</th>
          </tr>
        </thead>
        <tbody>
          {conditions.map(({ type, status, reason, message, lastTransitionTime }) => (
            <tr key={type}>
              <td class="whole">
                <strong>{type}</strong>
              </td>
              <td class="whole">{status}</td>
              <td class="whole">{reason}</td>
              <td class="wide muted">{firstLine(message)}</td>
              <td class="muted">
                <Ago time={lastTransitionTime} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

const mostTroubles = 5;

/** The whole messages. They come after the graph, which would otherwise jump as a rollout runs. */
function Troubles({ row }: { row: Row }): JSX.Element {
  const unwell = (row.graph ?? []).filter(({ state, message }) => message && ['failed', 'degraded'].includes(state));
  return (
    <>
      {trouble(row) && row.message?.trimEnd().includes('\n') && (
        <Notice tone={looks[row.health].tone} title={words(row.status)}>
          <Message text={row.message} />
        </Notice>
      )}
      {unwell.slice(0, mostTroubles).map(({ id, label, state, message }) => (
        <Notice key={id} tone={looks[state].tone} title={`${label}: ${looks[state].label.toLowerCase()}`}>
          <Message text={message!} />
        </Notice>
      ))}
    </>
  );
}

function Resource({ row, releases }: { row: Row; releases: Row[] }): JSX.Element {
  const facts = {
    Status: words(row.status),
    [row.kind === 'Stack' ? 'Rollout' : 'Revision']: row.revision,
    Chart: row.chart && <ChartLabel chart={row.chart} />,
    Owner: row.owner,
    'Applied by': row.via && (row.via === 'controller' ? 'The controller' : 'A command'),
    Updated: row.updated && <Ago time={row.updated} />,
    Message: row.message && row.health !== 'healthy' && (
      <span class={`sentence ${looks[row.health].tone}`}>{firstLine(row.message)}</span>
    ),
  };
  return (
    <>
      <Facts facts={facts} />
      {row.graph?.length ? <Graph nodes={row.graph} /> : null}
      <Troubles row={row} />
      {row.entrances?.length ? (
        <Card title="Entrances">
          <Entrances entrances={row.entrances} />
        </Card>
      ) : null}
      {row.kind === 'Catalog' && (
        <p>
          <a class="button" href={href(['catalogues'])}>
            Browse the catalogues
          </a>
        </p>
      )}
      {releases.length > 0 && (
        <Card title="Releases">
          <RowTable rows={releases} label="Releases" />
        </Card>
      )}
      {row.conditions?.length ? <Conditions conditions={row.conditions} /> : null}
    </>
  );
}

export function ResourcePage({ target }: { target: Target }): JSX.Element {
  const state = useStore(live);
  const row = state.rows.get(idOf(target));
  const releases = (row?.releases ?? []).flatMap((id) => state.rows.get(id) ?? []).sort(failuresFirst);
  return (
    <>
      <TargetHeading target={target} row={row} />
      {row && <Resource row={row} releases={releases} />}
      {!row && (isFilling(state) ? <Loading what="Reading the cluster" /> : <Absent target={target} />)}
    </>
  );
}

import type { JSX } from 'preact';
import type { Row } from '../../src/dashboard/api.ts';
import { kinds, pageOf } from '../data/rows.ts';
import { Icon } from './icon.tsx';
import { looks, Status } from './status.tsx';
import { Ago, ChartLabel, count, firstLine, words } from './text.tsx';

/** What is wrong with a row, or under way, in one line. */
export function trouble(row: Row): string | undefined {
  if (!['failed', 'degraded', 'progressing', 'unknown'].includes(row.health)) return undefined;
  return firstLine(row.message ?? '') || words(row.status);
}

function Line({ row }: { row: Row }): JSX.Element {
  const note = trouble(row);
  return (
    <tr>
      <td class="lead">
        <div class="named">
          <span class="emblem">
            <Icon name={row.kind} />
          </span>
          <div>
            <a class="covering" href={pageOf(row)}>
              {row.name}
            </a>
            <div class="muted small">
              {kinds[row.kind].label}
              {row.manager && ` of ${kinds[row.manager.kind].label} ${row.manager.name}`}
            </div>
          </div>
        </div>
      </td>
      <td class="wide">
        <div class="state">
          <Status state={row.health} />
          {note && <span class={`note ${looks[row.health].tone}`}>{note}</span>}
        </div>
      </td>
      <td data-label="Namespace">{row.namespace}</td>
      <td>
        <ChartLabel chart={row.chart} />
        {!row.chart && row.releases?.length ? <span class="muted">{count(row.releases.length, 'release')}</span> : null}
      </td>
      <td class="number">{row.revision || undefined}</td>
      <td class="muted">
        <Ago time={row.updated} />
      </td>
    </tr>
  );
}

export function RowTable({ rows, label }: { rows: Row[]; label: string }): JSX.Element {
  return (
    <table class="rows" aria-label={label}>
      <thead>
        <tr>
          <th class="name-column">Name</th>
          <th>Status</th>
          <th class="namespace-column">Namespace</th>
          <th class="chart-column">Chart</th>
          <th class="number">Revision</th>
          <th class="time-column">Updated</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <Line key={row.id} row={row} />
        ))}
      </tbody>
    </table>
  );
}

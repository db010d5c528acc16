import type { ComponentChildren, JSX } from 'preact';
import type { Kind, Row } from '../../src/dashboard/api.ts';
import { isFilling, live } from '../data/live.ts';
import { byName, pageOf } from '../data/rows.ts';
import { useStore } from '../data/store.ts';
import { Monogram } from '../ui/monogram.tsx';
import { Card } from '../ui/parts.tsx';
import { trouble } from '../ui/row-table.tsx';
import { Loading } from '../ui/states.tsx';
import { looks, Status } from '../ui/status.tsx';

interface KindListProps {
  kind: Kind;
  empty: ComponentChildren;
  /** The end of each card. */
  control: (row: Row) => ComponentChildren;
}

/** A card for each resource of one kind. They keep their places, so that none moves from under the pointer. */
export function KindList({ kind, empty, control }: KindListProps): JSX.Element {
  const state = useStore(live);
  const rows = [...state.rows.values()].filter((row) => row.kind === kind).sort(byName);
  if (rows.length === 0) return <Card>{isFilling(state) ? <Loading what="Reading the cluster" /> : empty}</Card>;
  return (
    <ul class="cards">
      {rows.map((row) => (
        <li key={row.id} class="card entry">
          <div class="named">
            <Monogram name={row.name} />
            <div>
              <h2>
                <a href={pageOf(row)}>{row.name}</a>
              </h2>
              <div class="muted small">
                {[row.owner, row.namespace, row.chart?.version].filter(Boolean).join(' · ')}
              </div>
            </div>
            <Status state={row.health} />
          </div>
          {row.description && <p class="muted clamped">{row.description}</p>}
          {trouble(row) && <p class={`note clamped ${looks[row.health].tone}`}>{trouble(row)}</p>}
          <div class="entry-end">{control(row)}</div>
        </li>
      ))}
    </ul>
  );
}

import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Row } from '../../src/dashboard/api.ts';
import { isFilling, live } from '../data/live.ts';
import { href, setQuery } from '../data/router.ts';
import { failuresFirst, type Group, groupOf, kindNames, kinds, matches } from '../data/rows.ts';
import { useStore } from '../data/store.ts';
import { Command } from '../ui/code.tsx';
import { Icon, type IconName } from '../ui/icon.tsx';
import { Card, PageHeading, paged, Search, Select } from '../ui/parts.tsx';
import { RowTable } from '../ui/row-table.tsx';
import { Empty, Loading } from '../ui/states.tsx';
import { looks, type Tone } from '../ui/status.tsx';
import { count } from '../ui/text.tsx';

const tiles: { group: Group; label: string; icon: IconName; tone: Tone }[] = [
  { group: 'failing', label: 'Failing', icon: 'failed', tone: 'bad' },
  { group: 'progressing', label: 'In progress', icon: 'refresh', tone: 'busy' },
  { group: 'healthy', label: 'Healthy', icon: 'ok', tone: 'good' },
  { group: 'other', label: 'Inactive', icon: 'paused', tone: 'quiet' },
];

const pageSize = 50;

function Tiles({ rows, chosen }: { rows: Row[]; chosen: string }): JSX.Element {
  return (
    <div class="tiles" role="group" aria-label="Filter by status">
      {tiles.map(({ group, label, icon, tone }) => {
        const amount = rows.filter((row) => groupOf[row.health] === group).length;
        return (
          <button
            key={group}
            type="button"
            class={`tile ${amount > 0 ? tone : 'quiet'}`}
            aria-pressed={chosen === group}
            onClick={() => setQuery({ status: chosen === group ? undefined : group, page: undefined })}
          >
            <span class="emblem">
              <Icon name={icon} />
            </span>
            <span>
              <strong>{amount.toLocaleString('en')}</strong> {label}
            </span>
          </button>
        );
      })}
    </div>
  );
}

function searchedTexts(row: Row): (string | undefined)[] {
  const { namespace, name, chart, manager, status, message } = row;
  const labels = [kinds[row.kind].label, looks[row.health].label];
  return [`${namespace}/${name}`, chart?.name, chart?.version, manager?.name, status, message, ...labels];
}

function NothingDeployed(): JSX.Element {
  return (
    <Empty icon="HelmRelease" title="Nothing is deployed yet">
      <p>Releases appear here as soon as Davit or Helm installs them.</p>
      <Command text="davit apply -f releases.yaml" />
      <a class="button primary" href={href(['catalogues'])}>
        Browse the catalogues
      </a>
    </Empty>
  );
}

function Listing({ all, query }: { all: Row[]; query: URLSearchParams }): JSX.Element {
  const asked = (name: string): string => query.get(name) ?? '';
  const [search, kind, namespace, status] = [asked('q'), asked('kind'), asked('namespace'), asked('status')];
  const counted = all.filter(
    (row) =>
      (!kind || row.kind === kind) &&
      (!namespace || row.namespace === namespace) &&
      (!search || matches(search, searchedTexts(row))),
  );
  const found = counted.filter((row) => !status || groupOf[row.health] === status);
  const { shown, pager } = paged(found, query, pageSize);
  const namespaces = [...new Set([namespace, ...all.map((row) => row.namespace)])].filter(Boolean).sort();
  const presentKinds = kindNames.filter((name) => name === kind || all.some((row) => row.kind === name));
  return (
    <>
      <Tiles rows={counted} chosen={status} />
      <Card>
        <div class="toolbar">
          <Search label="Search names, charts and messages" value={search} />
          <Select
            label="Kind"
            value={kind}
            options={[
              { value: '', label: 'All kinds' },
              ...presentKinds.map((value) => ({ value, label: kinds[value].label })),
            ]}
            onChange={(value) => setQuery({ kind: value, page: undefined })}
          />
          <Select
            label="Namespace"
            value={namespace}
            options={[{ value: '', label: 'All namespaces' }, ...namespaces.map((value) => ({ value, label: value }))]}
            onChange={(value) => setQuery({ namespace: value, page: undefined })}
          />
          <span class="count muted" role="status">
            {found.length < all.length && `${found.length.toLocaleString('en')} of `}
            {count(all.length, 'item')}
          </span>
        </div>
        {found.length > 0 ? (
          <RowTable rows={shown} label="Releases and resources" />
        ) : (
          <Empty icon="search" title="Nothing matches">
            <p>No release or resource fits this search and these filters.</p>
            <a class="button" href={href([])}>
              Clear the filters
            </a>
          </Empty>
        )}
      </Card>
      {pager}
    </>
  );
}

export function Overview({ query }: { query: URLSearchParams }): JSX.Element {
  const state = useStore(live);
  const all = useMemo(() => [...state.rows.values()].sort(failuresFirst), [state.rows]);
  const scope = state.cluster?.onlyNamespace;
  return (
    <>
      <PageHeading title="Overview">
        {`Releases and resources in ${scope ? `the namespace ${scope}` : 'all namespaces'}, failures first`}
      </PageHeading>
      {all.length > 0 ? (
        <Listing all={all} query={query} />
      ) : (
        <Card>{isFilling(state) ? <Loading what="Reading the cluster" /> : <NothingDeployed />}</Card>
      )}
    </>
  );
}

import type { JSX } from 'preact';
import type { CatalogListing } from '../../../src/dashboard/api.ts';
import { useReply } from '../../data/client.ts';
import { live } from '../../data/live.ts';
import { href, setQuery } from '../../data/router.ts';
import { matches } from '../../data/rows.ts';
import { useStore } from '../../data/store.ts';
import { Command } from '../../ui/code.tsx';
import { Monogram } from '../../ui/monogram.tsx';
import { Card, PageHeading, paged, Search, Select } from '../../ui/parts.tsx';
import { Answer, Empty, ProblemNotice } from '../../ui/states.tsx';
import { Status } from '../../ui/status.tsx';
import { count } from '../../ui/text.tsx';
import { installsOf } from './installs.ts';

const pageSize = 48;

function NoCatalogs(): JSX.Element {
  return (
    <Card>
      <Empty icon="Catalog" title="No catalogues yet">
        <p>Apply a Catalog resource, or name a catalogue's address or folder when you start the dashboard.</p>
        <Command text="davit ui --catalog https://charts.example.com" />
      </Empty>
    </Card>
  );
}

function Shelves(props: { catalogs: CatalogListing[]; query: URLSearchParams; retry: () => void }): JSX.Element {
  const { catalogs, query, retry } = props;
  const { rows } = useStore(live);
  const search = query.get('q') ?? '';
  const only = catalogs.find(({ id }) => id === query.get('catalog'));
  const chosen = only ? [only] : catalogs;
  const found = chosen.flatMap((catalog) =>
    catalog.entries
      .filter(({ name, description }) => matches(search, [name, description]))
      .map((entry) => ({ catalog, ...entry })),
  );
  const { shown, pager } = paged(found, query, pageSize);
  return (
    <>
      <div class="toolbar">
        <Search label="Search the catalogues" value={search} />
        {catalogs.length > 1 && (
          <Select
            label="Catalogue"
            value={only?.id ?? ''}
            options={[
              { value: '', label: 'All catalogues' },
              ...catalogs.map(({ id, name }) => ({ value: id, label: name })),
            ]}
            onChange={(value) => setQuery({ catalog: value, page: undefined })}
          />
        )}
        <span class="count muted" role="status">
          {count(found.length, 'package')}
        </span>
      </div>
      {chosen.map(
        ({ id, name, problem }) =>
          problem && <ProblemNotice key={id} title={`Could not read ${name}`} problem={problem} retry={retry} />,
      )}
      {found.length === 0 && (
        <Card>
          <Empty icon="search" title={search ? 'Nothing matches' : 'No packages to show'} />
        </Card>
      )}
      <ul class="cards">
        {shown.map(({ catalog, name, description, latestVersion, scope }) => (
          <li key={`${catalog.id} ${name}`} class="card entry">
            <div class="named">
              <Monogram name={name} />
              <div>
                <h2>
                  <a class="covering" href={href(['catalogues', catalog.id, name])}>
                    {name}
                  </a>
                </h2>
                <div class="muted small">{latestVersion}</div>
              </div>
              {installsOf(name, rows).length > 0 && <Status state="ready" label="Installed" />}
            </div>
            <p class="muted clamped">{description}</p>
            <div class="entry-end inline">
              <span class="tag quiet">{catalog.name}</span>
              {scope === 'Cluster' && <span class="tag quiet">Cluster-wide</span>}
            </div>
          </li>
        ))}
      </ul>
      {pager}
    </>
  );
}

export function Catalogs({ query }: { query: URLSearchParams }): JSX.Element {
  const { rows, link } = useStore(live);
  const declared = [...rows.values()].filter(({ kind }) => kind === 'Catalog').map(({ id }) => id);
  const asked = useReply('GET /api/catalogs', {}, { stamp: `${declared.join()} ${link === 'lost'}` });
  return (
    <>
      <PageHeading title="Catalogues">
        Choose a package, fill in its settings, read the plan, and install it
      </PageHeading>
      <Answer to={asked} what="the catalogues">
        {({ catalogs }) =>
          catalogs.length === 0 ? <NoCatalogs /> : <Shelves catalogs={catalogs} query={query} retry={asked.again} />
        }
      </Answer>
    </>
  );
}

import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { EntryDetail, Row } from '../../../src/dashboard/api.ts';
import { useReply } from '../../data/client.ts';
import { live } from '../../data/live.ts';
import { href, setQuery } from '../../data/router.ts';
import { pageOf } from '../../data/rows.ts';
import { useStore } from '../../data/store.ts';
import { Card, PageHeading, Select } from '../../ui/parts.tsx';
import { Answer } from '../../ui/states.tsx';
import { Status } from '../../ui/status.tsx';
import { ExternalLink } from '../../ui/text.tsx';
import { InstallForm } from './form.tsx';
import { installsOf } from './installs.ts';

function About({ entry, installs }: { entry: EntryDetail; installs: Row[] }): JSX.Element {
  const { longDescription, scope, dependencies, links, needsOwner } = entry;
  return (
    <Card title="About">
      <div class="card-body column about">
        {longDescription && <p class="verbatim">{longDescription.trim()}</p>}
        <div>
          <h3>Scope</h3>
          <p>
            {scope === 'Cluster'
              ? 'One for the whole cluster'
              : `One for each ${needsOwner ? 'user' : 'name and namespace'}`}
          </p>
        </div>
        {dependencies.length > 0 && (
          <div>
            <h3>Needs</h3>
            {dependencies.map(({ name, version }) => (
              <p key={name}>
                {name} <span class="muted">{version}</span>
              </p>
            ))}
          </div>
        )}
        {links.length > 0 && (
          <div>
            <h3>Links</h3>
            {links.map(({ label, url }) => (
              <p>
                <ExternalLink url={url}>{label}</ExternalLink>
              </p>
            ))}
          </div>
        )}
        {installs.length > 0 && (
          <div>
            <h3>Installed</h3>
            {installs.map((row) => (
              <p key={row.id} class="inline">
                <a href={pageOf(row)}>{`${row.namespace}/${row.name}`}</a>
                <Status state={row.health} />
              </p>
            ))}
          </div>
        )}
      </div>
    </Card>
  );
}

export function EntryPage(props: { catalog: string; name: string; query: URLSearchParams }): JSX.Element {
  const { catalog, name, query } = props;
  const version = query.get('version') ?? undefined;
  const { rows, cluster } = useStore(live);
  const asked = useReply('GET /api/catalogs/entry', { catalog, name, version });
  // The form stays while another version loads, so that nothing typed into it is lost.
  const last = useRef(asked.data);
  const entry = asked.data ?? last.current;
  last.current = entry;
  const installs = installsOf(name, rows);
  const defaultNamespace = cluster?.defaultNamespace ?? '';
  const homes = [...rows.values()].filter(({ kind }) => kind === 'Platform').map(({ namespace }) => namespace);
  const platformHome = homes.includes(defaultNamespace) ? defaultNamespace : homes.sort()[0];
  const versions = entry && (
    <Select
      label="Version"
      isLabelSeen
      value={version ?? entry.version}
      options={entry.versions.map((value) => ({ value, label: value }))}
      onChange={(value) => setQuery({ version: value })}
    />
  );
  return (
    <>
      <PageHeading
        title={name}
        icon={entry?.needsOwner ? 'App' : 'Package'}
        parent={{ label: 'Catalogues', href: href(['catalogues']) }}
      >
        {entry?.description}
      </PageHeading>
      <Answer to={{ ...asked, data: entry }} what="the package">
        {(shown) => (
          <div class="split">
            <Card title="Install" tools={versions}>
              <InstallForm
                catalog={catalog}
                entry={shown}
                version={version}
                installs={installs}
                defaultNamespace={(shown.needsOwner && platformHome) || defaultNamespace}
              />
            </Card>
            <About entry={shown} installs={installs} />
          </div>
        )}
      </Answer>
    </>
  );
}

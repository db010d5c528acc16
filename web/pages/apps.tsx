import type { JSX } from 'preact';
import type { Entrance } from '../../src/dashboard/api.ts';
import { href } from '../data/router.ts';
import { Command } from '../ui/code.tsx';
import { PageHeading } from '../ui/parts.tsx';
import { Empty } from '../ui/states.tsx';
import { ExternalLink } from '../ui/text.tsx';
import { KindList } from './kind-list.tsx';

export function Entrances({ entrances }: { entrances: Entrance[] }): JSX.Element {
  return (
    <ul class="entrances">
      {entrances.map(({ name, title, url, level, command }) => (
        <li key={name}>
          <div class="inline">
            {url ? <ExternalLink url={url}>{title || name}</ExternalLink> : <strong>{title || name}</strong>}
            {level && <span class="tag quiet">{level}</span>}
          </div>
          {url && <span class="muted small">{url}</span>}
          {!url && command && <Command text={command} />}
        </li>
      ))}
    </ul>
  );
}

export function Apps(): JSX.Element {
  const empty = (
    <Empty icon="App" title="No apps yet">
      <p>An App is one user's application, with its databases, login and entrances.</p>
      <a class="button primary" href={href(['catalogues'])}>
        Browse the catalogues
      </a>
    </Empty>
  );
  return (
    <>
      <PageHeading title="Apps">Each user's applications, and the ways into them</PageHeading>
      <KindList
        kind="App"
        empty={empty}
        control={({ entrances }) =>
          entrances?.length ? <Entrances entrances={entrances} /> : <span class="muted">No entrances</span>
        }
      />
    </>
  );
}

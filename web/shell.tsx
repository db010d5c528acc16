import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type Live, live, reconnect } from './data/live.ts';
import { href } from './data/router.ts';
import { useStore } from './data/store.ts';
import { chooseTheme, storedTheme, type Theme } from './theme.ts';
import { Icon, type IconName } from './ui/icon.tsx';
import { Message, Notice } from './ui/states.tsx';
import { capitalised } from './ui/text.tsx';

const sections: { path?: string; label: string; icon: IconName }[] = [
  { label: 'Overview', icon: 'list' },
  { path: 'catalogues', label: 'Catalogues', icon: 'Catalog' },
  { path: 'addons', label: 'Add-ons', icon: 'Addon' },
  { path: 'apps', label: 'Apps', icon: 'App' },
  { path: 'activity', label: 'Activity', icon: 'pulse' },
];

const themes: { theme: Theme; label: string; icon: IconName }[] = [
  { theme: 'system', label: 'System theme', icon: 'screen' },
  { theme: 'light', label: 'Light theme', icon: 'sun' },
  { theme: 'dark', label: 'Dark theme', icon: 'moon' },
];

function ThemeChoice(): JSX.Element {
  const [chosen, setChosen] = useState(storedTheme);
  const choose = (theme: Theme): void => {
    chooseTheme(theme);
    setChosen(theme);
  };
  return (
    <div class="themes" role="radiogroup" aria-label="Theme">
      {themes.map(({ theme, label, icon }) => (
        <label key={theme} title={label}>
          <input
            type="radio"
            name="theme"
            aria-label={label}
            checked={theme === chosen}
            onChange={() => choose(theme)}
          />
          <Icon name={icon} />
        </label>
      ))}
    </div>
  );
}

function Connection({ state: { link, cluster } }: { state: Live }): JSX.Element {
  const state = link === 'open' ? cluster!.state : link === 'opening' ? 'connecting' : 'lost';
  const label = { live: 'Live', connecting: 'Connecting', lost: 'Offline' }[state];
  const details = cluster && [cluster.server, cluster.user, cluster.kubeVersion, `Davit ${cluster.davitVersion}`];
  return (
    <div class={`connection ${state}`} title={details?.filter(Boolean).join('\n')}>
      <span class="context">{cluster?.context ?? cluster?.server}</span>
      <span class="dot" />
      {label}
    </div>
  );
}

export function Masthead({ section }: { section: string | undefined }): JSX.Element {
  const state = useStore(live);
  const current = sections.find(({ path }) => path === section) ?? sections[0];
  const isBusy = [...state.operations.values()].some((operation) => operation.state === 'running');
  return (
    <header class="masthead">
      <div class="frame">
        <span class="brand">
          <img src="/assets/icon.svg" alt="" width={28} height={28} />
          Davit
        </span>
        {state.link !== 'refused' && (
          <nav aria-label="Main">
            {sections.map((each) => (
              <a
                key={each.label}
                href={href(each.path ? [each.path] : [])}
                aria-current={each === current ? 'page' : undefined}
              >
                <Icon name={each.path === 'activity' && isBusy ? 'spinner' : each.icon} />
                {each.label}
              </a>
            ))}
          </nav>
        )}
        <Connection state={state} />
        <ThemeChoice />
      </div>
    </header>
  );
}

/** Whatever makes the page less than the whole truth. */
export function Caveats(): JSX.Element {
  const { link, cluster, rows } = useStore(live);
  const stale = rows.size > 0 ? 'What you see may be out of date. ' : '';
  const retry = (
    <button type="button" class="button" onClick={reconnect}>
      Try now
    </button>
  );
  return (
    <>
      {link === 'lost' && (
        <Notice tone="warn" icon="unplugged" role="alert" title="The connection to Davit is lost" action={retry}>
          <p>
            {stale}This page keeps trying. If <code>davit ui</code> has ended, run it again and open the address that it
            prints.
          </p>
        </Notice>
      )}
      {link === 'open' && cluster?.state === 'lost' && (
        <Notice tone="warn" icon="unplugged" role="alert" title="Davit cannot read the cluster">
          {cluster.problem && <Message text={capitalised(cluster.problem.message)} />}
          {cluster.problem?.hint && <p>{cluster.problem.hint}</p>}
          <p>{stale}Davit keeps trying.</p>
        </Notice>
      )}
      {cluster?.notices.length ? (
        <Notice tone="quiet">
          {cluster.notices.map((notice) => (
            <p key={notice}>{notice}</p>
          ))}
        </Notice>
      ) : null}
    </>
  );
}

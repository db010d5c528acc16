import type { JSX } from 'preact';
import { useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { ActionDialog } from './actions/dialog.tsx';
import { Toasts } from './actions/toasts.tsx';
import { live } from './data/live.ts';
import { href, type Location, useLocation } from './data/router.ts';
import { kindNames, kinds } from './data/rows.ts';
import { useStore } from './data/store.ts';
import { Activity } from './pages/activity.tsx';
import { Addons } from './pages/addons.tsx';
import { Apps } from './pages/apps.tsx';
import { Catalogs } from './pages/catalog/catalogs.tsx';
import { EntryPage } from './pages/catalog/entry.tsx';
import { Overview } from './pages/overview.tsx';
import { ReleasePage } from './pages/release/release.tsx';
import { ResourcePage } from './pages/resource.tsx';
import { Caveats, Masthead } from './shell.tsx';
import { Command } from './ui/code.tsx';
import { Card, PageHeading } from './ui/parts.tsx';
import { Empty, ProblemNotice } from './ui/states.tsx';

function NoSuchPage(): JSX.Element {
  return (
    <>
      <PageHeading title="Not found" />
      <Card>
        <Empty icon="search" title="There is no such page">
          <a class="button" href={href([])}>
            Go to the overview
          </a>
        </Empty>
      </Card>
    </>
  );
}

function WrongToken(): JSX.Element {
  return (
    <>
      <PageHeading title="Locked" />
      <Card>
        <Empty icon="lock" title="This page needs its token">
          <p>
            The token is missing, or belongs to an earlier run. Open the whole address that the command printed, with
            the part after <code>#token=</code>.
          </p>
          <Command text="davit ui" />
        </Empty>
      </Card>
    </>
  );
}

function Page({ path, query }: Location): JSX.Element {
  const [error, retry] = useErrorBoundary((caught) => console.error(caught));
  if (error)
    return <ProblemNotice title="This page failed" problem={{ code: 'page', message: String(error) }} retry={retry} />;
  const [section, first, second, tab] = path;
  if (section === undefined) return <Overview query={query} />;
  if (section === 'addons') return <Addons />;
  if (section === 'apps') return <Apps />;
  if (section === 'activity') return <Activity />;
  if (section === 'catalogues')
    return first && second ? <EntryPage catalog={first} name={second} query={query} /> : <Catalogs query={query} />;
  const kind = kindNames.find((name) => kinds[name].slug === section);
  if (!kind || !first || !second) return <NoSuchPage />;
  const target = { kind, namespace: first, name: second };
  return kind === 'HelmRelease' ? (
    <ReleasePage target={target} tab={tab} query={query} />
  ) : (
    <ResourcePage target={target} />
  );
}

export function App(): JSX.Element {
  const place = useLocation();
  const { link, cluster, rows } = useStore(live);
  const main = useRef<HTMLElement>(null);
  // A release's tabs are one page, so they keep the focus and the scroll position.
  const page = place.path.slice(0, 3).join('/');
  const lastPage = useRef(page);
  useLayoutEffect(() => {
    if (lastPage.current === page) return;
    lastPage.current = page;
    main.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);
  // An empty list would claim that nothing is deployed.
  const knowsNothing = rows.size === 0 && (cluster ? cluster.state === 'lost' : link === 'lost');
  return (
    <>
      <button type="button" class="button skip" onClick={() => main.current!.focus()}>
        Skip to the content
      </button>
      <Masthead section={place.path[0]} />
      <main ref={main} class="frame column" tabIndex={-1}>
        {link === 'refused' ? (
          <WrongToken />
        ) : (
          <>
            <Caveats />
            {!knowsNothing && <Page key={page} {...place} />}
          </>
        )}
      </main>
      {link !== 'refused' && <ActionDialog />}
      <Toasts />
    </>
  );
}

import { useEffect, useState } from 'preact/hooks';

/** Where the user is. It is kept in the URL's fragment, so the server has one page to serve. */
export interface Location {
  path: string[];
  query: URLSearchParams;
}

export type Query = Record<string, string | number | undefined>;

export function href(path: readonly string[], query: Query = {}): string {
  return `#/${path.map(encodeURIComponent).join('/')}${queryText(query)}`;
}

/** With its question mark. Empty entries are left out. */
export function queryText(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length === 0 ? '' : `?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

function current(): Location {
  const [, path = '', query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash)!;
  try {
    return { path: path.split('/').filter(Boolean).map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    // A mistyped escape: no page has such a name.
    return { path: [path], query: new URLSearchParams() };
  }
}

export function useLocation(): Location {
  const [place, setPlace] = useState(current);
  useEffect(() => {
    const update = (): void => setPlace(current());
    update();
    addEventListener('hashchange', update);
    return () => removeEventListener('hashchange', update);
  }, []);
  return place;
}

/** Changes some of the query and adds nothing to the history, so that Back leaves the page instead of undoing a key. */
export function setQuery(changes: Query): void {
  const { path, query } = current();
  history.replaceState(null, '', href(path, { ...Object.fromEntries(query), ...changes }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

import { posix } from 'node:path';
import { allocate, COST, spendOnCharacters } from '../../go/budget.ts';
import { fn, type FunctionTable } from '../../go/function.ts';
import { formatUrl, hostnameOf, parseUrl } from '../../go/url.ts';
import type { Dict } from '../../go/value.ts';

function cleanPath(path: string): string {
  spendOnCharacters(path.length);
  return posix.normalize(path).replace(/(?<=[^])\/$/, '');
}

const base = fn(['string'], (path) => posix.basename(path) || (path === '' ? '.' : '/'));
const dir = fn(['string'], (path) => cleanPath(path.slice(0, path.lastIndexOf('/') + 1)));
const clean = fn(['string'], cleanPath);
const isAbs = fn(['string'], (path) => path.startsWith('/'));
const ext = fn(['string'], (path) => {
  const dot = path.lastIndexOf('.');
  return dot > path.lastIndexOf('/') ? path.slice(dot) : '';
});

function urlJoin(parts: Dict): string {
  const part = (key: string): string => {
    const value = parts.has(key) ? parts.get(key) : '';
    if (typeof value !== 'string') throw new Error(`"${key}" must be a string`);
    return value;
  };
  return formatUrl({
    scheme: part('scheme'),
    opaque: part('opaque'),
    userinfo: part('userinfo') === '' ? undefined : parseUrl(`proto://${part('userinfo')}@host`).userinfo,
    host: part('host'),
    path: part('path'),
    query: part('query'),
    fragment: part('fragment'),
  });
}

/** Paths and URLs. The `os` forms use slashes on every system, so a chart renders alike everywhere. */
export const locationFunctions: FunctionTable = {
  base,
  dir,
  clean,
  ext,
  isAbs,
  osBase: base,
  osDir: dir,
  osClean: clean,
  osExt: ext,
  osIsAbs: isAbs,
  urlParse: fn(['string'], (text) => {
    const url = parseUrl(text);
    allocate(COST.collection + 8 * COST.entry + text.length);
    return new Map(Object.entries({ ...url, userinfo: url.userinfo ?? '', hostname: hostnameOf(url.host) }));
  }),
  urlJoin: fn(['map'], urlJoin),
};

import { DavitError } from '../base/error.ts';

/** A URL for messages: passwords and signed links live in the user part and the query, so both are left out. */
export function describeUrl(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

/** As `describeUrl`, for text that may not parse. */
export function describeUrlText(text: string): string {
  return text.replace(/^([a-z0-9+]+:\/\/)?.+@(?!sha\d+:)/is, '$1').replace(/\?.*/s, '');
}

/** `schemes` are given without their colon. */
export function parseUrl(text: string, schemes: readonly string[], base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url && schemes.includes(url.protocol.slice(0, -1)) && (url.host || url.protocol === 'file:')) return url;
  throw new DavitError(
    'invalid-source',
    `${JSON.stringify(describeUrlText(text))} is not a URL that can be used here`,
    {
      hint: `Give a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}, with any password in it percent-encoded.`,
    },
  );
}

/** Whether what is meant for `home` may go to `url`: the same service, or its move from port 80 to HTTPS. */
export function isSameService(home: URL, url: URL): boolean {
  if (home.host !== url.host) return false;
  return home.protocol === url.protocol || (home.protocol === 'http:' && url.protocol === 'https:' && !url.port);
}

function folderPath(url: URL): string {
  return `${url.pathname}/`.replace(/\/+/g, '/');
}

/** Whether `url` is `prefix` or lies below it, by whole path segments. */
export function isUnder(prefix: URL, url: URL): boolean {
  return (
    prefix.protocol === url.protocol &&
    prefix.host.toLowerCase() === url.host.toLowerCase() &&
    folderPath(url).startsWith(folderPath(prefix))
  );
}

/** A URL for `path` inside the folder that `base` names, whether or not it ends in a slash. */
export function inFolder(base: URL, path: string, schemes: readonly string[]): URL {
  const folder = new URL(base);
  folder.pathname = folder.pathname.replace(/\/?$/, '/');
  const url = parseUrl(path, schemes, folder);
  // A repository's query, such as a storage signature, opens everything in it.
  if (base.search && !URL.canParse(path) && isSameService(base, url)) url.search = base.search;
  return url;
}

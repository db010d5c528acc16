import { spendOnCharacters } from './budget.ts';
import { fromBytes, toBytes } from './bytes.ts';
import { parseIp } from './ip.ts';

/** A URL as Go's net/url splits it, which is not how browsers do. Host, path and fragment are decoded. */
interface Url {
  scheme: string;
  /** What follows the scheme when that does not start with a slash, as in `mailto:x`. */
  opaque: string;
  /** Encoded, as `name` or `name:password`. */
  userinfo: string | undefined;
  host: string;
  path: string;
  query: string;
  fragment: string;
}

// What each part must percent-encode.
const UNSAFE = {
  query: /[^\w.~-]/g,
  userinfo: /[^\w.~$&+,;=-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
};

function encode(text: string, part: keyof typeof UNSAFE): string {
  spendOnCharacters(text.length);
  const percent = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return toBytes(text).toString('latin1').replace(UNSAFE[part], percent);
}

function decode(text: string): string {
  if (/%(?![\da-f]{2})/i.test(text)) throw new Error('invalid URL escape');
  const byte = (sequence: string): string => String.fromCharCode(Number.parseInt(sequence.slice(1), 16));
  return fromBytes(Buffer.from(toBytes(text).toString('latin1').replace(/%../g, byte), 'latin1'));
}

export function escapeQuery(text: string): string {
  return encode(text, 'query').replaceAll('%20', '+');
}

function cut(text: string, separator: string): [string, string | undefined] {
  const index = text.indexOf(separator);
  return index < 0 ? [text, undefined] : [text.slice(0, index), text.slice(index + separator.length)];
}

/** Errors never quote the text, since a URL can hold a password. */
export function parseUrl(text: string): Url {
  spendOnCharacters(text.length);
  const [reference, fragment = ''] = cut(text, '#');
  if (/[\0-\x1f\x7f]/.test(reference)) throw new Error('invalid control character in URL');
  const prefix = /^[a-z][a-z\d+.-]*:/i.exec(reference)?.[0] ?? '';
  const scheme = prefix.slice(0, -1).toLowerCase();
  const [rest, query = ''] = cut(reference.slice(prefix.length), '?');
  const url = { scheme, opaque: '', userinfo: undefined, host: '', path: '', query, fragment: decode(fragment) };
  if (scheme && !rest.startsWith('/')) return { ...url, opaque: rest };
  if (/^[^/]*:/.test(rest)) throw new Error('the URL has no scheme, but a colon in its first path segment');
  if (!rest.startsWith('//') || (!scheme && rest.startsWith('///'))) return { ...url, path: decode(rest) };
  const [authority] = cut(rest.slice(2), '/');
  const at = authority.lastIndexOf('@');
  return {
    ...url,
    userinfo: at < 0 ? undefined : normalizeUserinfo(authority.slice(0, at)),
    host: parseHost(authority.slice(at + 1), scheme),
    path: decode(rest.slice(2 + authority.length)),
  };
}

function normalizeUserinfo(text: string): string {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(text)) throw new Error('invalid user name or password in URL');
  return cut(text, ':')
    .flatMap((part) => (part === undefined ? [] : encode(decode(part), 'userinfo')))
    .join(':');
}

function parseHost(host: string, scheme: string): string {
  const bracketed = /^\[([^[]*)\]([^[\]]*)$/.exec(host);
  if (!bracketed && host.includes('[')) throw new Error('invalid IP literal in URL');
  // Only for the web must a host have a single colon: database URLs list several hosts with their ports.
  const colon = /^https?$/.test(scheme) ? host.indexOf(':') : host.lastIndexOf(':');
  const port = bracketed ? (bracketed[2] as string) : colon < 0 ? '' : host.slice(colon);
  if (!/^(?::\d*)?$/.test(port)) throw new Error('invalid port in URL');
  const [address, zone] = bracketed ? cut(bracketed[1] as string, '%25') : [host, undefined];
  if (bracketed && (!address.includes(':') || !parseIp(address) || zone === ''))
    throw new Error('invalid IPv6 address in URL');
  if (/[ #/?@\\^`{|}]/.test(host) || /%(?!25)[0-7]/.test(address)) throw new Error('invalid character in host name');
  return decode(host);
}

/** The host without its port or brackets. */
export function hostnameOf(host: string): string {
  const colon = host.lastIndexOf(':');
  const name = colon >= 0 && /^\d*$/.test(host.slice(colon + 1)) ? host.slice(0, colon) : host;
  return name.startsWith('[') && name.endsWith(']') ? name.slice(1, -1) : name;
}

export function formatUrl(url: Url): string {
  const { scheme, opaque, query, fragment } = url;
  return `${scheme && `${scheme}:`}${opaque || formatLocation(url)}${query && `?${query}`}${fragment && `#${encode(fragment, 'fragment')}`}`;
}

function formatLocation({ scheme, userinfo, host, path }: Url): string {
  const encoded = path === '*' ? path : encode(path, 'path');
  const user = userinfo === undefined ? '' : `${userinfo}@`;
  if (!scheme && !host && !user) return /^[^/]*:/.test(encoded) ? `./${encoded}` : encoded;
  if (!host && !user && !path) return '';
  return `//${user}${encode(host, 'host')}${host && path && !path.startsWith('/') ? '/' : ''}${encoded}`;
}

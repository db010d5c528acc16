import { BlockList, isIP } from 'node:net';
import type { Environment } from './directories.ts';
import { DavitError } from './error.ts';

export interface Address {
  host: string;
  port: number;
}

const defaultPorts: Record<string, number> = { 'http:': 80, 'https:': 443, 'socks5:': 1080, 'socks5h:': 1080 };

/** What to dial for a URL: an IPv6 address loses its brackets, and the scheme supplies a missing port. */
export function addressOf(url: URL): Address {
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port || defaultPorts[url.protocol]) };
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|\[::1\]|127\.\d+\.\d+\.\d+)$/.test(url.hostname);
}

/** `source` names the setting in the error. The text itself stays out of it, since it may hold a password. */
export function parseProxyUrl(text: string, source: string): URL {
  const full = text.includes('://') ? text : `http://${text}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (url?.hostname && url.protocol in defaultPorts) return url;
  throw new DavitError('bad-proxy', `${source} is not a proxy address`, {
    hint: 'Use http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT.',
  });
}

function isInNetwork(host: string, network: string, prefix?: number): boolean {
  const version = isIP(network);
  const bits = version === 4 ? 32 : 128;
  if (version === 0 || isIP(host) !== version || (prefix ?? 0) > bits) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, prefix ?? bits, family);
  return list.check(host, family);
}

function isExempt({ host, port }: Address, entry: string): boolean {
  if (entry === '*') return true;
  const [, network, prefix] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInNetwork(host, network, Number(prefix));
  const [, name = entry, onlyPort] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  if (isIP(name) || isIP(host)) return isInNetwork(host, name);
  // `example.com` covers itself and its subdomains; `.example.com` and `*.example.com` only the subdomains.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

/** The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for a URL, as in Go. Loopback is never proxied. */
export function proxyFor(target: URL, env: Environment): URL | undefined {
  const variable = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const text = env[variable] || env[variable.toLowerCase()];
  if (!text || isLoopback(target)) return undefined;
  const address = addressOf(target);
  const exemptions = (env.NO_PROXY || env.no_proxy || '').split(',').map((entry) => entry.trim().toLowerCase());
  return exemptions.some((entry) => entry && isExempt(address, entry)) ? undefined : parseProxyUrl(text, variable);
}

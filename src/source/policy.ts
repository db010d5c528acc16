import { type LookupAddress, promises as dns } from 'node:dns';
import { BlockList, isIP } from 'node:net';
import { DavitError } from '../base/error.ts';
import { describeUrl, isUnder } from './url.ts';

export function checkAllowed(url: URL, allowedSources: readonly string[] | undefined): void {
  if (!allowedSources) return;
  // Servers differ on whether these climb out of a folder, so no prefix can vouch for them.
  const ambiguous = /%2f|%5c|%2e|%25|\\|\.\.;/i.test(url.pathname);
  if (!ambiguous && allowedSources.some((prefix) => URL.canParse(prefix) && isUnder(new URL(prefix), url))) return;
  throw new DavitError('source-not-allowed', `${describeUrl(url)} is not an allowed chart source`, {
    hint: "Use an allowed source, or ask the controller's administrator to allow this one.",
  });
}

/** Link-local addresses, in every spelling, and the two cloud metadata services that sit outside those ranges. */
export function isLinkLocal(address: string): boolean {
  const refused = new BlockList();
  refused.addSubnet('169.254.0.0', 16);
  refused.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6');
  refused.addSubnet('fe80::', 10, 'ipv6');
  refused.addAddress('fd00:ec2::254', 'ipv6');
  refused.addAddress('100.100.100.200');
  return refused.check(address.replace(/%.*/, ''), address.includes(':') ? 'ipv6' : 'ipv4');
}

export function refuseLinkLocal(host: string, addresses: readonly LookupAddress[]): void {
  if (addresses.some(({ address }) => isLinkLocal(address)))
    throw new DavitError('source-not-allowed', `${host} is a link-local address, which no chart source may use`);
}

/**
 * The addresses to connect to, none of them link-local. The caller must use exactly these, because a second lookup could
 * give others. Behind a proxy the name need not resolve here.
 */
export async function vettedAddresses(url: URL, proxied: boolean): Promise<LookupAddress[]> {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const family = isIP(host);
  const addresses = family
    ? [{ address: host, family }]
    : await dns.lookup(host, { all: true }).catch((error: unknown) => (proxied ? [] : Promise.reject(error)));
  refuseLinkLocal(host, addresses);
  return addresses;
}

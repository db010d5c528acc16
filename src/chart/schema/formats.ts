import { isDomainName } from '../../base/names.ts';
import { spend } from '../../go/budget.ts';
import { parseStrictVersion, tryParse } from '../../go/semver.ts';
import { compilePattern } from './pattern.ts';

type Check = (text: string) => boolean;

const matching =
  (pattern: RegExp): Check =>
  (text) =>
    pattern.test(text);

const isTime = matching(/^([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(z|[+-]([01]\d|2[0-3]):[0-5]\d)$/i);
const isPointer = matching(/^(\/([^~/]|~[01])*)*$/);
const isIpv4 = matching(/^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/);
const isIpv6: Check = (text) => /^[\da-f:.]+$/i.test(text) && URL.canParse(`http://[${text}]`);

function isDate(text: string): boolean {
  const time = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : Number.NaN;
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}

/** RFC 3339. */
export function isDateTime(text: string): boolean {
  return isDate(text.slice(0, 10)) && /t/i.test(text.charAt(10)) && isTime(text.slice(11));
}

function isHostname(text: string): boolean {
  return isDomainName(text.replace(/\.$/, ''));
}

function isEmail(text: string): boolean {
  const [, local = '', domain = ''] = (text.length <= 254 && /^(.{0,64})@([^@]*)$/.exec(text)) || [];
  if (!/^("[^\\"]*"|([\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*)?)$/.test(local)) return false;
  const [, version6, address] = /^\[(IPv6:)?(.*)\]$/.exec(domain) ?? [];
  return address === undefined ? isHostname(domain) : version6 ? isIpv6(address) : isIpv4(address);
}

/** What Go's `url.Parse` takes, which is far more than the URI grammar does. */
function isReference(text: string): boolean {
  const [, scheme, authority, path = ''] = /^([a-z][a-z\d+.-]*:)?(?:\/\/([^/?#]*))?([^?#]*)/i.exec(text) ?? [];
  if (/[\0-\x1f\x7f]/.test(text.split('#', 1)[0] ?? '')) return false;
  if (authority === undefined && !path.startsWith('/')) {
    if (scheme) return true;
    if (/^[^/]*:/.test(path)) return false;
  }
  const host = authority?.slice(authority.lastIndexOf('@') + 1) ?? '';
  return /^(\[[^\]]*\]|[^ \\^`{|}:[]*)(:\d*)?$/.test(host) && !/%(?![\da-f]{2})/i.test(path);
}

const isUri: Check = (text) => /^[a-z][a-z\d+.-]*:/i.test(text) && isReference(text);
const isUriReference: Check = (text) => !text.includes('\\') && isReference(text);

const FORMATS: Record<string, Check> = {
  date: isDate,
  time: isTime,
  'date-time': isDateTime,
  duration: matching(/^P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)$/),
  email: isEmail,
  hostname: isHostname,
  ipv4: isIpv4,
  ipv6: isIpv6,
  uri: isUri,
  iri: isUri,
  'uri-reference': isUriReference,
  'iri-reference': isUriReference,
  uuid: matching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i),
  'json-pointer': isPointer,
  'relative-json-pointer': (text) => /^\d/.test(text) && isPointer(text.replace(/^(0|[1-9]\d*)(#$)?/, '')),
  regex: (text) => compilePattern(text) !== undefined,
  semver: (text) => tryParse(parseStrictVersion, text) !== undefined,
};

/** The test for a `format`. Undefined for one that is not checked. */
export function formatCheck(name: string): Check | undefined {
  const check = Object.hasOwn(FORMATS, name) ? FORMATS[name] : undefined;
  if (!check) return undefined;
  return (text) => {
    spend(text.length >> 3);
    return check(text);
  };
}

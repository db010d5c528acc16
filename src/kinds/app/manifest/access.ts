import { messageOf } from '../../../base/error.ts';
import type { Fields } from '../../../chart/fields.ts';
import { compileRegexp } from '../../../go/regexp.ts';
import { parseDuration, SECOND } from '../../../go/time/duration.ts';
import {
  choiceOf,
  countOf,
  flagOf,
  itemsOf,
  namedItemsOf,
  nameOf,
  requiredText,
} from '../../../source/catalog/olares-fields.ts';
import { listWords } from '../../../spec/fields.ts';
import type { AppManifest, Entrance, PathPolicy, Permission, Provider, ProviderUse, RawPort } from './types.ts';

const lastPort = 65_535;

/** Nothing refers to a shared entrance by its name, so some manifests put a title there. */
function sharedName(fields: Fields): string {
  const words = requiredText(fields, 'name').match(/[a-z\d]+([\w.-]*[a-z\d])?/gi) ?? ['shared'];
  return words.join('-').slice(0, 63);
}

function entrance(fields: Fields, isShared: boolean): Entrance {
  return {
    name: isShared ? sharedName(fields) : nameOf(fields, 'name', 'word'),
    host: nameOf(fields, 'host', 'label'),
    port: isShared ? countOf(fields, 'port', [0, lastPort], 0) : countOf(fields, 'port', [1, lastPort]),
    title: fields.text('title'),
    icon: fields.text('icon'),
    authLevel: choiceOf(fields, 'authLevel', ['private', 'internal', 'public'], 'private'),
    openMethod: fields.text('openMethod'),
    invisible: flagOf(fields, 'invisible'),
    windowPushState: flagOf(fields, 'windowPushState'),
    skip: flagOf(fields, 'skip'),
  };
}

function rawPort(fields: Fields): RawPort {
  return {
    name: nameOf(fields, 'name', 'word'),
    host: nameOf(fields, 'host', 'label'),
    port: countOf(fields, 'port', [1, lastPort]),
    protocol: fields.text('protocol') ? choiceOf(fields, 'protocol', ['tcp', 'udp']) : undefined,
    exposePort: countOf(fields, 'exposePort', [0, lastPort], 0) || undefined,
    addToTailscaleAcl: flagOf(fields, 'addToTailscaleAcl'),
  };
}

function entranceNamed(fields: Fields, key: string, entrances: readonly Entrance[]): string {
  const names = entrances.map(({ name }) => name);
  const name = fields.text(key) || (names.length === 1 ? names[0] : undefined);
  if (name !== undefined && names.includes(name)) return name;
  const known = names.length > 0 ? listWords(names, 'or') : 'of which there is none';
  throw fields.invalid(key, `is ${JSON.stringify(name ?? '')}, but must name an entrance: ${known}`);
}

function policy(fields: Fields, entrances: readonly Entrance[]): PathPolicy {
  const uriRegex = requiredText(fields, 'uriRegex');
  try {
    compileRegexp(uriRegex);
  } catch (error) {
    throw fields.invalid('uriRegex', `is not a regular expression: ${messageOf(error)}`);
  }
  const valid = parseDuration(fields.text('validDuration') || '0');
  if (valid === undefined || valid < 0n) throw fields.invalid('validDuration', 'must be a duration, such as 3600s');
  return {
    entranceName: entranceNamed(fields, 'entranceName', entrances),
    uriRegex,
    level: choiceOf(fields, 'level', ['public', 'system', 'one_factor', 'two_factor']),
    oneTime: flagOf(fields, 'oneTime'),
    validSeconds: Number(valid / SECOND),
  };
}

function provider(fields: Fields, entrances: readonly Entrance[]): Provider {
  return {
    name: nameOf(fields, 'name', 'word'),
    entrance: entranceNamed(fields, 'entrance', entrances),
    paths: fields.textList('paths'),
    verbs: fields.textList('verbs'),
  };
}

function oidc(fields: Fields, entrances: readonly Entrance[]): AppManifest['oidc'] {
  if (!flagOf(fields, 'enabled')) return undefined;
  const written = fields.text('redirectUri');
  // It is appended to the entrance's host, where anything but a path could name another host.
  if (/^[a-z][a-z\d+.-]*:|^\/\/|[\s\\#]/i.test(written))
    throw fields.invalid('redirectUri', 'must be a path on the entrance, such as /callback');
  const redirectUri = written.startsWith('/') ? written : `/${written}`;
  return { entranceName: entranceNamed(fields, 'entranceName', entrances), redirectUri };
}

function providerUse(fields: Fields): ProviderUse {
  return {
    appName: nameOf(fields, 'appName', 'label'),
    providerName: nameOf(fields, 'providerName', 'word'),
    namespace: fields.text('namespace') ? nameOf(fields, 'namespace', 'label') : undefined,
    podSelectors: itemsOf(fields, 'podSelectors', (selector) => {
      // Passing over it would grant more pods than were meant.
      if (selector.list('matchExpressions')?.length)
        throw selector.invalid('matchExpressions', 'is not supported: use matchLabels');
      return { matchLabels: selector.textMap('matchLabels') ?? {} };
    }),
  };
}

function permission(fields: Fields): Permission {
  return {
    appData: flagOf(fields, 'appData'),
    appCache: flagOf(fields, 'appCache'),
    appCommon: flagOf(fields, 'appCommon'),
    externalData: flagOf(fields, 'externalData'),
    userData: fields.textList('userData'),
    providers: itemsOf(fields, 'provider', providerUse),
    serviceAccount: fields.text('serviceAccount') ? nameOf(fields, 'serviceAccount', 'label') : undefined,
  };
}

type Access = 'entrances' | 'sharedEntrances' | 'ports' | 'permission' | 'providers' | 'policies' | 'oidc';

/** The ways in and out. Whatever names an entrance is checked against them. */
export function readAccess(root: Fields): Pick<AppManifest, Access> {
  const options = root.struct('options');
  const entrances = namedItemsOf(root, 'entrances', (item) => entrance(item, false));
  return {
    entrances,
    sharedEntrances: namedItemsOf(root, 'sharedEntrances', (item) => entrance(item, true)),
    ports: namedItemsOf(root, 'ports', rawPort),
    permission: permission(root.struct('permission')),
    providers: namedItemsOf(root, 'provider', (item) => provider(item, entrances)),
    policies: itemsOf(options, 'policies', (item) => policy(item, entrances)),
    oidc: oidc(options.struct('oidc'), entrances),
  };
}

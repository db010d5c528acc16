// The soak's resources: what is wanted of each, the document that says so, and the releases that follow from it.
import type { KubeObject, ObjectRef } from '../../src/kube/types.ts';
import { apiVersion } from '../../src/spec/fields.ts';
import { versions, watchedType } from './charts.ts';

/** The controller's namespace, and two tenants'. */
export const [home, ...tenants] = ['davit-system', 'east', 'west'] as const;

/** The first four are the chart's doing. `source` names a chart that is not there, and `values` deletes the values. */
export const faults = ['render', 'refused', 'hook', 'unready', 'source', 'values'] as const;
export const parts = ['plain', 'cache', 'hook', 'extra'] as const;

export interface Wish {
  exists: boolean;
  version: string;
  text: string;
  /** Comes from a ConfigMap or a Secret. */
  note: string;
  /** Adds a ConfigMap of that name. `cache` adds a claim too, `hook` a hook, and `extra` a member to a Stack. */
  part: (typeof parts)[number];
  fault?: (typeof faults)[number];
  isSuspended: boolean;
  /** An Addon is disabled, or an App stopped. */
  isOff: boolean;
  /** It names its `dependency` in `dependsOn`. */
  isWaiting: boolean;
}

export interface Slot {
  ref: Required<ObjectRef>;
  wish: Wish;
  dependency?: Slot;
}

/** What the Platform points at. */
export interface Offers {
  issuer: string;
  postgres: object;
}

export function population(): Slot[] {
  const slot = (kind: string, namespace: string, name: string, dependency?: Slot): Slot => ({
    ref: { apiVersion, kind, ...(kind === watchedType.kind && watchedType), namespace, name },
    dependency,
    wish: {
      exists: true,
      version: versions[0],
      text: 'first',
      note: 'first',
      part: 'plain',
      isSuspended: false,
      isOff: false,
      isWaiting: dependency !== undefined,
    },
  });
  const ofTenants = tenants.flatMap((namespace) => {
    const database = slot('Release', namespace, 'db');
    return [
      database,
      slot('Release', namespace, 'site', database),
      slot('Stack', namespace, 'suite'),
      slot('Addon', namespace, 'metrics'),
      slot(watchedType.kind, namespace, 'widget'),
    ];
  });
  return [
    ...ofTenants,
    slot('Catalog', home, 'main'),
    ...['one', 'two'].map((name) => slot('Package', home, name)),
    slot('Platform', home, 'default'),
    // Each is named APP-OWNER, as its namespace is.
    ...['notes-alice', 'notes-bob', 'board-alice'].map((name) => slot('App', home, name)),
  ];
}

/** Others cannot work without it, and it has no release. */
export const isProvider = ({ ref }: Slot): boolean => ref.kind === 'Catalog' || ref.kind === 'Platform';
export const domainOf = ({ version }: Wish): string => `v${version[0]}.example.test`;
const appOf = ({ ref }: Slot): string[] => ref.name.split('-');
const membersOf = (part: Wish['part']): string[] => ['back', 'front', ...(part === 'extra' ? ['side'] : [])];

/** The ConfigMap or Secret that has its note. */
export function valuesOf(slot: Slot): KubeObject | undefined {
  const { ref, wish } = slot;
  if (isProvider(slot) || ref.kind === watchedType.kind) return undefined;
  const metadata = { name: `values-${ref.name}`, namespace: ref.namespace };
  const data = { 'values.yaml': `note: ${wish.note}`, NOTE: wish.note };
  return ref.namespace === tenants[0]
    ? { apiVersion: 'v1', kind: 'ConfigMap', metadata, data }
    : { apiVersion: 'v1', kind: 'Secret', metadata, stringData: data };
}

function specOf(slot: Slot, offers: Offers): object {
  const { ref, wish, dependency } = slot;
  const { text, part, fault, version, isOff } = wish;
  const folderOf = (name: string): object => ({ path: fault === 'source' ? 'nowhere' : `${name}-${version}` });
  const source = { [valuesOf(slot)?.kind === 'Secret' ? 'secret' : 'configMap']: `values-${ref.name}` };
  const values = { text, part, fault };
  // Only an edit that is meant to fail is short of time, so that a slow machine fails no other.
  const timeout = fault === 'unready' ? '5s' : undefined;
  const release = { chart: folderOf('web'), valuesFrom: [source], values, timeout };
  switch (ref.kind) {
    case 'Release':
      return { ...release, dependsOn: wish.isWaiting && dependency ? [dependency.ref.name] : undefined };
    case 'Addon':
      return { ...release, enabled: !isOff };
    case 'Stack':
      return {
        releases: membersOf(part).map((member) => ({
          ...release,
          name: `${ref.name}-${member}`,
          ...(member === 'back' ? { values: { text, part }, timeout: undefined } : { dependsOn: [`${ref.name}-back`] }),
        })),
      };
    case 'Catalog':
      return { ...folderOf('catalog'), default: true };
    case 'Package':
      return { ...release, chart: undefined, package: 'shop', version: fault === 'source' ? 'v9.0.0' : `v${version}` };
    case 'Platform':
      return {
        domain: domainOf(wish),
        admins: ['alice'],
        ingress: { from: [{ namespace: 'ingress' }], rawPorts: {} },
        oidc: { issuer: offers.issuer },
        middleware: { postgres: { ...offers.postgres, ...(fault && { adminSecret: { name: 'nowhere' } }) } },
      };
    case 'App': {
      const [app = '', owner] = appOf(slot);
      return { owner, chart: folderOf(app), envFrom: [{ name: 'NOTE', ...source }], values, timeout, stopped: isOff };
    }
    default:
      return { ...values, note: wish.note };
  }
}

export function documentOf(slot: Slot, offers: Offers): KubeObject {
  const { name, namespace, ...type } = slot.ref;
  const spec = { ...specOf(slot, offers), ...(type.kind !== watchedType.kind && { suspend: slot.wish.isSuspended }) };
  return { ...type, metadata: { name, namespace }, spec };
}

export interface Place {
  namespace: string;
  name: string;
}

function placesFor(slot: Slot, part: Wish['part']): Place[] {
  const { kind, namespace, name } = slot.ref;
  if (isProvider(slot)) return [];
  if (kind === 'Stack') return membersOf(part).map((member) => ({ namespace, name: `${name}-${member}` }));
  if (kind === 'App') return [{ namespace: name, name: appOf(slot)[0] as string }];
  return [{ namespace, name: kind === 'Package' ? `${name}-shop` : name }];
}

/** Every release of the soak's chart that it may ever have had. */
export const everyPlaceOf = (slot: Slot): Place[] => placesFor(slot, 'extra');

/** Those that it should have now. */
export function placesOf(slot: Slot): Place[] {
  const { exists, isOff, part } = slot.wish;
  return !exists || (isOff && slot.ref.kind === 'Addon') ? [] : placesFor(slot, part);
}

/** Whether an object is named after one of its releases. */
export function isOf(slot: Slot, { metadata }: KubeObject): boolean {
  return everyPlaceOf(slot).some(
    ({ namespace, name }) => metadata.namespace === namespace && `${metadata.name}-`.startsWith(`${name}-`),
  );
}

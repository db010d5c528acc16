import { createHash } from 'node:crypto';
import { DavitError } from '../../base/error.ts';
import { appNamePattern, dnsLabelPattern } from '../../source/catalog/olares-fields.ts';
import type { AppManifest } from './manifest/types.ts';

export interface AppRelease {
  name: string;
  namespace: string;
  /** It serves every owner, so only an administrator installs, upgrades or removes it. */
  shared: boolean;
  /** Where its chart is inside the app's. Absent for the root chart. */
  folder?: string;
}

/** Everything that follows from an app's name and its owner. */
export interface AppIdentity {
  name: string;
  /** The chart's name. It differs from `name` in a further instance. */
  rawName: string;
  owner: string;
  appId: string;
  /** The owner's domain. */
  zone: string;
  /** The namespace of the release named like the app, which holds the Services of its entrances. */
  namespace: string;
  /** In install order. */
  releases: AppRelease[];
  /** The host of each entrance, by its name. */
  hosts: Record<string, string>;
  /** The same for shared entrances, with `:port` where the manifest gives one. */
  sharedHosts: Record<string, string>;
}

interface AppNaming {
  owner: string;
  /** The Platform's domain. */
  domain: string;
  /** The owner's own domain. Default: `<owner>.<domain>`. */
  zone?: string;
  /** The name of a further instance. Default: the manifest's. */
  name?: string;
}

const systemPrefixes = ['user-space', 'user-system'];

const shortHash = (text: string): string => createHash('md5').update(text).digest('hex').slice(0, 8);

export function appIdOf(appName: string): string {
  return shortHash(appName);
}

/** Where an owner's instance of an app is. `declared` is a namespace that a manifest gives for it. */
export function namespaceOf(appName: string, owner: string, declared?: string): string {
  if (declared === undefined) return `${appName}-${owner}`;
  const prefix = systemPrefixes.find((candidate) => declared.startsWith(candidate));
  return prefix ? `${prefix}-${owner}` : declared;
}

function releasesOf(manifest: AppManifest, name: string, owner: string): AppRelease[] {
  if (manifest.generation === 'v2')
    return manifest.subCharts.map(({ name: part, shared }) => ({
      name: part,
      namespace: `${part}-${shared ? 'shared' : owner}`,
      shared,
      folder: part,
    }));
  if (manifest.type === 'middleware') return [{ name, namespace: `${name}-middleware`, shared: false }];
  if (manifest.shared) return [{ name, namespace: `${name}-shared`, shared: true }];
  return [{ name, namespace: namespaceOf(name, owner, manifest.namespace), shared: false }];
}

function checkNaming(manifest: AppManifest, name: string, owner: string): void {
  const refuse = (message: string, hint?: string): never => {
    throw new DavitError('invalid-app', message, { hint });
  };
  if (!dnsLabelPattern.test(owner))
    refuse(`${JSON.stringify(owner)} cannot be an owner`, 'Use lower-case letters, digits and "-".');
  if (owner === 'shared' || owner === 'middleware')
    refuse(`${owner} cannot be an owner: namespaces that end in -${owner} belong to the whole cluster`);
  if (!appNamePattern.test(name))
    refuse(`${JSON.stringify(name)} cannot be an app's name`, 'Use up to 30 lower-case letters and digits.');
  if (name !== manifest.name && (!manifest.allowMultipleInstall || manifest.generation === 'v2'))
    refuse(`${manifest.name} cannot be installed as ${name}: its manifest does not allow further instances`);
}

/** Names that a cluster's own namespaces have, and that `<app>-<owner>` could spell. */
const reservedNamespace = /^(kube|os|davit)-|^user-(space|system)-|-system$/;

/** The namespaces that Olares makes for each user, which that user's apps share. */
export function ownerNamespaces(owner: string): string[] {
  return systemPrefixes.map((prefix) => `${prefix}-${owner}`);
}

function namespaceFault(namespace: string, declared: string | undefined, { name, owner }: AppIdentity) {
  if (!dnsLabelPattern.test(namespace)) return 'is not a valid name for a namespace';
  if (declared !== undefined && ownerNamespaces(owner).includes(namespace)) return undefined;
  if (reservedNamespace.test(namespace)) return "is kept for the cluster's own use";
  if (namespace !== declared || namespace === namespaceOf(name, owner)) return undefined;
  return "may be someone else's: spec.namespace can be only user-space or user-system";
}

function checkNamespaces(manifest: AppManifest, identity: AppIdentity): void {
  for (const { namespace } of identity.releases) {
    const fault = namespaceFault(namespace, manifest.namespace, identity);
    if (fault)
      throw new DavitError('forbidden-namespace', `${identity.name} would go into ${namespace}, which ${fault}`);
  }
}

/** Refuses an owner, a name or a namespace that could stand for someone else's. */
export function identityOf(manifest: AppManifest, naming: AppNaming): AppIdentity {
  const { owner, domain, name = manifest.name, zone = `${owner}.${domain}` } = naming;
  checkNaming(manifest, name, owner);
  const appId = appIdOf(name);
  const releases = releasesOf(manifest, name, owner);
  const { entrances, sharedEntrances } = manifest;
  const sharedId = shortHash(`${appId}shared`);
  const identity: AppIdentity = {
    name,
    rawName: manifest.name,
    owner,
    appId,
    zone,
    namespace: (releases.find((release) => release.name === name) ?? releases.at(-1))?.namespace ?? '',
    releases,
    hosts: Object.fromEntries(
      entrances.map((entrance, index) => [entrance.name, `${appId}${entrances.length > 1 ? index : ''}.${zone}`]),
    ),
    sharedHosts: Object.fromEntries(
      sharedEntrances.map(({ name: entrance, port }, index) => [
        entrance,
        `${sharedId}${index}.${zone.replace(/^[^.]*/, 'shared')}${port > 0 ? `:${port}` : ''}`,
      ]),
    ),
  };
  checkNamespaces(manifest, identity);
  return identity;
}

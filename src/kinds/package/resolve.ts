import { DavitError } from '../../base/error.ts';
import { textAt } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import { remembered } from '../../base/once.ts';
import { checkReleases, type ReleaseNode } from '../../graph/converge.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Definition } from '../../source/catalog/definition.ts';
import { findEntry } from '../../source/catalog/open.ts';
import { sha256 } from '../../source/digest.ts';
import { describeUrlText } from '../../source/url.ts';
import { packageSpec } from '../../spec/package.ts';
import type { References } from '../references.ts';
import { Catalogs, type OpenedCatalog } from './catalogs.ts';
import { checkDemands, chooseVersion } from './choose-version.ts';
import type { Instance, Manifest, PackageRequest } from './instance.ts';
import { type Demand, isSamePlace, type Ledger, type PackageRecord, sharedNamespace, sharedPlace } from './ledger.ts';
import { readManifest } from './manifests.ts';
import { oncePerRun, peerRequests } from './peers.ts';
import { instanceNodes } from './releases.ts';
import { givenSettings } from './setting-sources.ts';
import { completeSettings, defaultsOf, type Settings } from './settings.ts';
import type { Place } from '../stored.ts';

export interface Need {
  name: string;
  ranges: string[];
  /** Absent if it is installed already, and so stays as it is. */
  resolved: Resolved | undefined;
}

/** A package with its version chosen and its files fetched. Nothing has been written. */
export interface Resolved {
  instance: Instance;
  nodes: ReleaseNode[];
  needs: Need[];
  /** Its record once it is installed, but for who needs it. */
  wanted: PackageRecord & { version: string };
  previous: PackageRecord | undefined;
}

type Demands = Map<string, Demand[]>;

/** What the instances of one package, which are itself and its components, have in common. */
interface Family {
  request: PackageRequest;
  opened: OpenedCatalog;
  /** What is still binding of its last installation. */
  kept: Record<string, string>;
  pins: Record<string, string>;
}

const mostPasses = 20;

function refuseCycle(name: string, trail: readonly string[]): void {
  if (trail.includes(name))
    throw new DavitError(
      'package-cycle',
      `packages need each other: ${[...trail.slice(trail.indexOf(name)), name].join(' -> ')}`,
    );
}

function checkScope({ name, scope }: Definition, wanted: Definition['scope'], of: string | undefined): void {
  if (scope === wanted) return;
  const role =
    wanted === 'Cluster' ? 'a dependency, which must be cluster-wide' : 'a component, which must be namespaced';
  throw new DavitError('invalid-package', `${of} has ${name} as ${role}`);
}

export function withComponents(instance: Instance): Instance[] {
  return [...instance.components.flatMap(withComponents), instance];
}

/** Chooses versions in passes. Each learns the demands that the one before it met too late. */
class Resolver {
  readonly demands: Demands = new Map();
  readonly #ledger: Ledger | undefined;
  /** Settings are read later, when other packages of the run may have been installed. */
  readonly #liveLedger: Ledger | undefined;
  readonly #standing = new Map<string, Promise<boolean>>();
  readonly #catalogs = new Map<References, Catalogs>();
  #shared = new Map<string, Resolved | undefined>();

  constructor(ledger: Ledger | undefined) {
    this.#ledger = ledger?.snapshot();
    this.#liveLedger = ledger;
  }

  learn(name: string, demands: readonly Demand[]): void {
    const known = this.demands.get(name) ?? [];
    const isNew = ({ by, range }: Demand): boolean =>
      !known.some((old) => isSamePlace(old.by, by) && old.range === range);
    this.demands.set(name, [...known, ...demands.filter(isNew)]);
  }

  async resolve(request: PackageRequest): Promise<Resolved> {
    for (let pass = 0; pass < mostPasses; pass++) {
      this.#shared = new Map();
      const resolved = await this.#package(request, []);
      try {
        for (const [name, one] of this.#shared)
          if (one) checkDemands(name, one.wanted.version, this.demands.get(name) ?? []);
        return resolved;
      } catch (error) {
        if (!(error instanceof DavitError && error.code === 'version-conflict')) throw error;
      }
    }
    throw new DavitError('version-conflict', `the versions that ${request.name} needs do not settle`);
  }

  #catalogsOf({ references }: PackageRequest): Catalogs {
    return remembered(this.#catalogs, references, () => new Catalogs(references, this.#ledger?.session));
  }

  /** What a package of this run asks for now replaces what it asked for before. */
  async #demandsOn(name: string, record: PackageRecord | undefined): Promise<Demand[]> {
    const fresh = this.demands.get(name) ?? [];
    const recorded = (await this.#ledger?.demandsOn(record)) ?? [];
    return [...fresh, ...recorded.filter((old) => !fresh.some(({ by }) => isSamePlace(by, old.by)))];
  }

  async #sharedRecord(name: string): Promise<PackageRecord | undefined> {
    return this.#ledger?.read(sharedPlace(name)).catch((cause: unknown) => {
      if (!hasStatus(cause, 403)) throw cause;
      const message = `${name} is a cluster-wide package, which takes rights on the Secrets of the namespace ${sharedNamespace}`;
      throw new DavitError('forbidden-package', message, {
        cause,
        hint: 'Ask an administrator to install what needs it.',
      });
    });
  }

  async #previous({ name, references, manager, spec }: PackageRequest, entry: string, place: Place) {
    const record = await (place.namespace === sharedNamespace ? this.#sharedRecord(entry) : this.#ledger?.read(place));
    if (!manager) return record;
    const own = record?.manager ? record : await this.#ledger?.ofResource({ namespace: references.namespace, name });
    if (own && (own.package !== entry || !isSamePlace(own.place, place)))
      throw new DavitError(
        'package-changed',
        `${references.namespace}/${name} is installed as the package ${own.package}`,
        {
          hint: 'Remove it first, or give this one another name.',
        },
      );
    await this.#ledger?.checkManager(record, manager, spec.takeOwnership);
    return record;
  }

  async #package(request: PackageRequest, trail: string[]): Promise<Resolved> {
    const { spec, references, manager, isUpdate } = request;
    const opened = await this.#catalogsOf(request).open(spec.catalog);
    const { catalog } = opened;
    const entry = spec.package ?? request.name;
    const { scope, latestVersion } = findEntry(catalog, entry);
    // An index need not say that a package is namespaced.
    const isShared =
      scope === 'Cluster' &&
      (await catalog.definition(entry, latestVersion || (await catalog.versions(entry)).latest)).scope === scope;
    const place = isShared ? sharedPlace(entry) : { namespace: references.namespace, name: request.name };
    const previous = await this.#previous(request, entry, place);
    const version = await chooseVersion(catalog, {
      name: entry,
      asked: spec.version,
      demands: isShared ? await this.#demandsOn(entry, previous) : [],
      installed: previous?.version ?? previous?.pending,
      moves: isUpdate || spec.autoUpdate,
      takesHighest: !manager && !isUpdate,
    });
    if (catalog.format === 'olares')
      throw new DavitError('needs-owner', `${entry} is an Olares app, which is installed for an owner`, {
        hint: `Use \`davit add ${entry} --owner NAME\`, or an App with \`entry: ${entry}\`.`,
      });
    const definition = await catalog.definition(entry, version);
    if (trail.length > 0) checkScope(definition, 'Cluster', trail.at(-1));
    const namespace =
      spec.targetNamespace ?? (isShared ? definition.defaultNamespace : undefined) ?? references.namespace;
    const family = { request, opened, kept: previous?.version === version && !isUpdate ? previous.pins : {}, pins: {} };
    const given = (): Promise<Settings> =>
      givenSettings(spec, {
        references,
        ledger: this.#liveLedger,
        recordFor: async (peer) => (await resolvePackage(peer, this.#liveLedger)).wanted,
        dependency: (name) => this.#shared.get(name)?.wanted,
      });
    const instance = await this.#instance(family, { name: request.name, namespace, definition }, given, [entry]);
    const nodes = instanceNodes(instance);
    checkReleases(nodes);
    const needs = await this.#needs(instance, family, place, [...trail, entry]);
    const valuesFrom = spec.valuesFrom.map((from) =>
      from.file ? { ...from, file: references.locate(from.file) } : from,
    );
    const wanted = {
      place,
      name: request.name,
      namespace: references.namespace,
      package: entry,
      spec: packageSpec().parse({ ...spec, catalog: opened.reference, valuesFrom }),
      targetNamespace: namespace,
      manager,
      version,
      releases: nodes.map(({ release: { name, namespace } }) => ({ name, namespace })),
      pins: Object.fromEntries(Object.entries<string>(family.pins).sort(([a], [b]) => (a < b ? -1 : 1))),
      defaults: defaultsOf(definition),
      entrypoints: definition.entrypoints,
      needs: needs.map(({ name }) => name),
      neededBy: [],
    };
    return { instance, nodes, needs, wanted, previous };
  }

  async #instance(
    family: Family,
    { name, namespace, definition }: Pick<Instance, 'name' | 'namespace' | 'definition'>,
    given: () => Promise<Settings>,
    trail: string[],
  ): Promise<Instance> {
    const { request, opened, kept, pins } = family;
    const { catalog } = opened;
    const isShared = definition.scope === 'Cluster';
    const fetchManifest = async ({ url, defaultNamespace }: Definition['manifests'][number]): Promise<Manifest> => {
      const key = `${name} ${definition.version} ${url}`;
      const content = await catalog.manifest(definition, url, textAt(kept, key));
      pins[key] = sha256(content);
      const objects = readManifest(content, `${describeUrlText(url)} of ${definition.name}`);
      if (isShared) return { namespace: defaultNamespace ?? namespace, objects };
      return { namespace, objects: objects.filter(({ kind }) => kind !== 'Namespace') };
    };
    const fetchComponent = async (component: Definition['components'][number]): Promise<Instance> => {
      refuseCycle(component.name, trail);
      const own = `${name}-${component.installedName ?? component.name}`;
      const from = await this.#catalogsOf(request).offering(component.name, opened);
      const wish = { name: component.name, asked: component.version, installed: textAt(kept, own), takesHighest: true };
      const version = await chooseVersion(from.catalog, wish);
      pins[own] = version;
      const part = await from.catalog.definition(component.name, version);
      checkScope(part, 'Namespaced', definition.name);
      const values = async (): Promise<Settings> =>
        new Map(Object.entries(component.values).map(([key, { value }]) => [key, { text: value }]));
      return this.#instance({ ...family, opened: from }, { name: own, namespace, definition: part }, values, [
        ...trail,
        part.name,
      ]);
    };
    const [charts, manifests, components] = await Promise.all([
      mapLimited(definition.charts, 4, (chart) => catalog.chart(definition, chart)),
      mapLimited(definition.manifests, 4, fetchManifest),
      mapLimited(definition.components, 4, fetchComponent),
    ]);
    let read: Promise<Settings> | undefined;
    const settings = (): Promise<Settings> => (read ??= given().then((own) => completeSettings(definition, own)));
    return { name, namespace, request, definition, format: catalog.format, settings, charts, manifests, components };
  }

  async #needs(instance: Instance, family: Family, by: Place, trail: string[]): Promise<Need[]> {
    const all = withComponents(instance).flatMap(({ definition }) => definition.dependencies);
    const needs = [...new Set(all.map(({ name }) => name))].map((name): Need => {
      const ranges = [...new Set(all.filter((one) => one.name === name).map(({ version = '' }) => version))];
      this.learn(
        name,
        ranges.map((range) => ({ by, range })),
      );
      return { name, ranges, resolved: undefined };
    });
    // Versions are chosen one after the other, but the cluster can be asked about all at once. A failure comes up again.
    await mapLimited(needs, 32, ({ name }) => this.#stands(name).catch(() => {}));
    const checked = new Set<string>();
    for (const need of needs) {
      refuseCycle(need.name, trail);
      if (!this.#shared.has(need.name)) this.#shared.set(need.name, await this.#dependency(need.name, family, trail));
      need.resolved = this.#shared.get(need.name);
      if (!need.resolved) await this.#checkInstalled(need.name, trail, checked);
    }
    return needs;
  }

  /** Undefined for one that stands. Its settings and its version are not a dependant's to change. */
  async #dependency(name: string, { request, opened }: Family, trail: string[]): Promise<Resolved | undefined> {
    const { references } = request;
    const peer = peerRequests(references).find((other) => (other.spec.package ?? other.name) === name);
    if (peer) return this.#package(peer, trail);
    const record = await this.#sharedRecord(name);
    const version = record?.version ?? record?.pending;
    if (version) checkDemands(name, version, await this.#demandsOn(name, record));
    if (await this.#stands(name)) return undefined;
    if (record?.manager)
      throw new DavitError('dependency-not-ready', `${trail.at(-1)} needs ${name}, which is not installed whole`, {
        hint: `Finish its installation, as with \`davit update ${name}\`, or remove it.`,
      });
    const { reference: catalog } = await this.#catalogsOf(request).offering(name, opened);
    const spec = packageSpec().parse({ catalog, timeout: request.spec.timeout, wait: request.spec.wait });
    return this.#package({ name, spec, references, manager: undefined }, trail);
  }

  #stands(name: string): Promise<boolean> {
    return remembered(this.#standing, name, async () => {
      const { version, removing, releases = [] } = (await this.#sharedRecord(name)) ?? {};
      if (!version || removing) return false;
      const histories = await mapLimited(releases, 8, async (release) =>
        this.#ledger?.session.records.history(release),
      );
      return histories.every((history) => history?.revisions.some(({ status }) => status === 'deployed'));
    });
  }

  async #checkInstalled(name: string, trail: string[], checked: Set<string>): Promise<void> {
    if (checked.has(name)) return;
    const record = await this.#sharedRecord(name);
    if (record?.version) checkDemands(name, record.version, await this.#demandsOn(name, record));
    for (const need of record?.needs ?? []) {
      refuseCycle(need, [...trail, name]);
      await this.#checkInstalled(need, [...trail, name], checked);
    }
    checked.add(name);
  }
}

/** What a package asks of others, however indirectly, as far as that can be found out now. */
export async function demandsOf(request: PackageRequest, ledger: Ledger | undefined): Promise<Demands> {
  const resolver = new Resolver(ledger);
  // Each reports its own failure when its turn comes.
  await resolver.resolve(request).catch(() => {});
  return resolver.demands;
}

/** The packages of one run choose a shared dependency together, so the first cannot take one that the next refuses. */
function demandsOfPeers(references: References, ledger: Ledger | undefined): Promise<Demands[]> {
  const peers = peerRequests(references);
  return oncePerRun(references, 'demands', () =>
    mapLimited(peers.length > 1 ? peers : [], 8, (peer) => demandsOf(peer, ledger)),
  );
}

/** Without a ledger there is no cluster, and nothing counts as installed. */
export async function resolvePackage(request: PackageRequest, ledger: Ledger | undefined): Promise<Resolved> {
  const resolver = new Resolver(ledger);
  for (const demands of await demandsOfPeers(request.references, ledger))
    for (const [name, some] of demands) resolver.learn(name, some);
  return resolver.resolve(request);
}

/** Dependencies first, each once. */
export function inOrder(root: Resolved, seen = new Set<Resolved>()): Resolved[] {
  for (const { resolved } of root.needs) if (resolved && !seen.has(resolved)) inOrder(resolved, seen);
  return [...seen.add(root)];
}

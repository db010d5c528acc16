import { DavitError } from '../base/error.ts';
import { mapLimited } from '../base/limit.ts';
import { type CatalogRecord, type CatalogReference, Catalogs } from '../kinds/package/catalogs.ts';
import { chooseVersion } from '../kinds/package/choose-version.ts';
import { isSecretField } from '../kinds/package/settings.ts';
import type { References } from '../kinds/references.ts';
import { maskText } from '../release/mask-text.ts';
import { inSession, type Session } from '../release/session.ts';
import type { SettingDefinition } from '../source/catalog/definition.ts';
import type { Catalog } from '../source/catalog/types.ts';
import { createChartStore } from '../source/store.ts';
import type { ChartStore } from '../source/types.ts';
import type { CatalogListing, EntryDetail, SettingField } from './api.ts';
import type { Context } from './context.ts';
import type { Sources } from './overview/sources.ts';
import { problemOf } from './problems.ts';

const freshForMs = 60_000;

/** A catalogue that the page may name. */
export interface Shelf {
  id: string;
  name: string | undefined;
  /** Where its name and its Secrets are. */
  namespace: string;
  reference: CatalogReference;
  location: CatalogRecord['location'] | undefined;
}

export function isWebAddress(url: string): boolean {
  return URL.canParse(url) && /^https?:$/.test(new URL(url).protocol);
}

function refuseLocal(path: string, hint: string): never {
  throw new DavitError('source-not-allowed', `the dashboard does not read ${path} from this machine`, { hint });
}

/** Whatever a resource or a page says, only these folders are read. */
function confined(store: ChartStore, folders: ReadonlySet<string>): ChartStore {
  return {
    ...store,
    load: async (source, options) =>
      'path' in source && !('git' in source)
        ? refuseLocal(source.path, 'Use the command line.')
        : store.load(source, options),
    catalog: async (source, options) =>
      'path' in source && !folders.has(source.path)
        ? refuseLocal(source.path, 'Name that folder with `davit ui --catalog`.')
        : store.catalog(source, options),
  };
}

function fieldOf(field: [string, SettingDefinition]): SettingField {
  const [name, { type, metadata, options, defaultValue, constraints }] = field;
  const isSecret = isSecretField(...field);
  return {
    name,
    type,
    label: metadata?.label || name,
    description: metadata?.description ?? '',
    default: isSecret && defaultValue ? maskText : defaultValue,
    options,
    ...constraints,
    required: constraints.required === true,
    isSecret,
    isMultiline: metadata?.hints.some((hint) => /textarea|multiline/i.test(hint)) ?? false,
  };
}

/** The catalogues of the command line, and the Catalogs of the cluster. */
export class Shelves {
  readonly #context: Context;
  readonly #sources: Sources;
  readonly #given: Shelf[];
  readonly #folders = new Set<string>();
  readonly #ownStore: ChartStore;
  /** For what others wrote. It has none of the user's logins, and keeps to a controller's limits. */
  readonly guardedStore: ChartStore;

  constructor(context: Context, sources: Sources, given: readonly CatalogReference[]) {
    const { env, kube } = context;
    this.#context = context;
    this.#sources = sources;
    this.#given = given.map((reference, index) => ({
      id: `given-${index + 1}`,
      name: reference.name,
      namespace: kube.namespace,
      reference,
      location: undefined,
    }));
    for (const { path } of given) if (path) this.#folders.add(path);
    this.#ownStore = confined(createChartStore({ env, freshForMs }), this.#folders);
    this.guardedStore = confined(createChartStore({ env, freshForMs, tenants: {} }), new Set());
  }

  /** A Catalog that the user named counts as a folder that they named. It is looked at once, before any page can change it. */
  async start(): Promise<void> {
    const names = this.#given.flatMap(({ name }) => name ?? []);
    if (names.length === 0) return;
    const { kube } = this.#context;
    const records = await inSession(kube, (session) =>
      new Catalogs(this.referencesFor(kube.namespace, session), session).all(),
    );
    for (const { name, location } of records)
      if (names.includes(name) && location.path) this.#folders.add(location.path);
  }

  referencesFor(namespace: string, session: Session, charts = this.#ownStore): References {
    const { env, signal } = this.#context;
    return {
      namespace,
      charts,
      locate: (path) => path,
      readFile: (path) => refuseLocal(path, 'Use the command line.'),
      read: session.read,
      jobImage: env.DAVIT_IMAGE,
      signal,
    };
  }

  storeOf({ namespace, location }: Shelf): ChartStore {
    const isNamedFolder = location?.url === undefined && this.#folders.has(location?.path ?? '');
    return namespace === this.#context.kube.namespace || isNamedFolder ? this.#ownStore : this.guardedStore;
  }

  find(id: string): Shelf {
    const shelf = this.#all().find((one) => one.id === id);
    if (shelf) return shelf;
    throw new DavitError('catalog-not-found', 'there is no such catalogue', { hint: 'Reload the list of catalogues.' });
  }

  open(shelf: Shelf): Promise<Catalog> {
    return inSession(this.#context.kube, async (session) => {
      const references = this.referencesFor(shelf.namespace, session, this.storeOf(shelf));
      return (await new Catalogs(references, session).open(shelf.reference)).catalog;
    });
  }

  list(): Promise<CatalogListing[]> {
    return mapLimited(this.#all(), 4, async (shelf): Promise<CatalogListing> => {
      const { id, name, reference } = shelf;
      try {
        const { label, entries } = await this.open(shelf);
        const shown = entries.map(({ name, description, latestVersion, scope }) => ({
          name,
          description,
          latestVersion,
          scope,
        }));
        return { id, name: name ?? nameOf(label), location: label, entries: shown };
      } catch (error) {
        return {
          id,
          name: name ?? nameOf(reference.path ?? id),
          location: reference.path ?? '',
          entries: [],
          problem: problemOf(error),
        };
      }
    });
  }

  async entry(id: string, name: string, asked: string | undefined): Promise<EntryDetail> {
    const catalog = await this.open(this.find(id));
    const { all: versions } = await catalog.versions(name);
    const definition = await catalog.definition(name, await chooseVersion(catalog, { name, asked }));
    const { version, shortDescription, longDescription, scope, references, dependencies, valueDefinitions } =
      definition;
    return {
      name,
      version,
      versions,
      description: shortDescription,
      longDescription,
      scope,
      links: references.filter(({ url }) => isWebAddress(url)),
      dependencies,
      settings: Object.entries(valueDefinitions).map(fieldOf),
      needsOwner: catalog.format === 'olares',
    };
  }

  #all(): Shelf[] {
    const isGiven = (name: string, namespace: string): boolean =>
      this.#given.some((shelf) => shelf.name === name && shelf.namespace === namespace);
    const stored = this.#sources
      .documentsOf<CatalogRecord>('catalog')
      .filter(({ name, namespace }) => !isGiven(name, namespace));
    const shelves = stored.map(({ name, namespace, content }) => ({
      id: `${namespace}.${name}`,
      name,
      namespace,
      reference: { name },
      location: content?.location,
    }));
    return [...this.#given, ...shelves];
  }
}

/** A folder goes by its last part, and an address by its host and path. */
function nameOf(label: string): string {
  return label.includes('://')
    ? label.replace(/^\w+:\/\/|\/$/g, '')
    : (label.split(/[\\/]/).findLast(Boolean) ?? label);
}

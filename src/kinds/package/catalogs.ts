import { DavitError } from '../../base/error.ts';
import { remembered } from '../../base/once.ts';
import type { Session } from '../../release/session.ts';
import type { Catalog } from '../../source/catalog/types.ts';
import type { SourceCredentials } from '../../source/types.ts';
import type { CatalogLocation, CatalogResource } from '../../spec/catalog.ts';
import { listWords } from '../../spec/fields.ts';
import type { PackageSpec } from '../../spec/package.ts';
import type { Expansion } from '../expansion.ts';
import { type References, readData, referenceNotFound } from '../references.ts';
import { credentialsOf } from '../release/chart.ts';
import { decodeStored, Stored, storedRef } from '../stored.ts';

/** What an applied Catalog leaves in the cluster, so that its name can be used with no file and no CRD. */
export interface CatalogRecord {
  name: string;
  location: CatalogLocation;
  isDefault: boolean;
}

export type CatalogReference = NonNullable<PackageSpec['catalog']>;

/** `reference` leads to it again from any folder. */
export interface OpenedCatalog {
  reference: CatalogReference;
  catalog: Catalog;
}

function located({ url, path, secretRef, auth }: CatalogLocation, references: References): CatalogLocation {
  return { url, path: path && references.locate(path), secretRef, auth };
}

function recordOf({ metadata, spec }: CatalogResource, references: References): CatalogRecord {
  return { name: metadata.name, location: located(spec, references), isDefault: spec.default };
}

async function loginOf({ url = '', secretRef, auth = {} }: CatalogLocation, references: References) {
  const login: SourceCredentials = { ...(await credentialsOf({ url, secretRef, plainHttp: false }, references)) };
  for (const field of ['username', 'password', 'token'] as const) {
    const { value, secret, key = '' } = auth[field] ?? {};
    if (value !== undefined) login[field] = value;
    if (secret === undefined || !references.read) continue;
    const content = (await readData(references, 'Secret', secret, key))?.get(key);
    if (!content) throw referenceNotFound(`the key ${key} of Secret ${references.namespace}/${secret}`);
    login[field] = content.toString().replace(/\r?\n$/, '');
  }
  return login;
}

async function open(location: CatalogLocation, references: References): Promise<Catalog> {
  const { charts, signal } = references;
  if (location.url === undefined) return charts.catalog({ path: location.path ?? '' }, { signal });
  return charts.catalog({ url: location.url }, { credentials: await loginOf(location, references), signal });
}

/** The catalogues that the resources of one namespace can name. Each is opened once. */
export class Catalogs {
  readonly #references: References;
  readonly #session: Session | undefined;
  readonly #opened = new Map<string, Promise<Catalog>>();

  constructor(references: References, session: Session | undefined) {
    this.#references = references;
    this.#session = session;
  }

  /** Without a reference, the default one. */
  async open(reference: CatalogReference | undefined): Promise<OpenedCatalog> {
    if (reference && reference.name === undefined) {
      const location = located(reference, this.#references);
      return { reference: location, catalog: await this.#open(location) };
    }
    const { name, location } = await (reference?.name ? this.#named(reference.name) : this.#default());
    return { reference: { name }, catalog: await this.#open(location) };
  }

  /** The default one comes first. */
  async all(): Promise<CatalogRecord[]> {
    const { namespace, signal } = this.#references;
    const stored =
      this.#session && (await new Stored<CatalogRecord>(this.#session.kube, 'catalog', signal).list(namespace));
    const byName = new Map([...(stored ?? []), ...this.#declared()].map((record) => [record.name, record]));
    return [...byName.values()].sort((a, b) => Number(b.isDefault) - Number(a.isDefault));
  }

  /** The first that has the package, starting with `preferred`. If none has, `preferred` is left to say so. */
  async offering(name: string, preferred: OpenedCatalog): Promise<OpenedCatalog> {
    const has = ({ catalog }: OpenedCatalog): boolean =>
      catalog.format === preferred.catalog.format && catalog.entries.some((entry) => entry.name === name);
    if (has(preferred)) return preferred;
    for (const record of await this.all()) {
      const other = await this.open({ name: record.name });
      if (has(other)) return other;
    }
    return preferred;
  }

  #open(location: CatalogLocation): Promise<Catalog> {
    return remembered(this.#opened, JSON.stringify(location), () => open(location, this.#references));
  }

  #declared(): CatalogRecord[] {
    return (this.#references.peers ?? []).flatMap(({ resource, references }) =>
      resource.kind === 'Catalog' && references.namespace === this.#references.namespace
        ? recordOf(resource, references)
        : [],
    );
  }

  async #named(name: string): Promise<CatalogRecord> {
    const { namespace, read, onData } = this.#references;
    const declared = this.#declared().find((record) => record.name === name);
    if (declared) return declared;
    const ref = storedRef('catalog', { namespace, name });
    const object = await read?.(ref);
    onData?.({ ref, key: undefined, object });
    if (object) return decodeStored(object);
    throw new DavitError('reference-not-found', `there is no Catalog ${namespace}/${name}`, {
      hint: 'Apply it first, or in the same run. A URL or a folder needs no Catalog.',
    });
  }

  async #default(): Promise<CatalogRecord> {
    const all = await this.all();
    const [only, ...others] = all.length === 1 ? all : all.filter(({ isDefault }) => isDefault);
    if (only && others.length === 0) return only;
    const names = listWords(
      all.map(({ name }) => name),
      'and',
    );
    const fault = all.length === 0 ? 'no Catalog' : `no single default among its Catalogs, ${names}`;
    throw new DavitError('reference-not-found', `the namespace ${this.#references.namespace} has ${fault}`, {
      hint: 'Name a catalogue, with --catalog or spec.catalog.',
    });
  }
}

export function expandCatalog(resource: CatalogResource, references: References): Expansion {
  const place = { namespace: references.namespace, name: resource.metadata.name };
  const record = recordOf(resource, references);
  const store = async ({ kube }: Session, signal: AbortSignal | undefined, content: CatalogRecord | undefined) =>
    new Stored<CatalogRecord>(kube, 'catalog', signal).update(place, () => content);
  const check = async () => {
    const { format, entries } = await open(record.location, references);
    return { releases: [], status: { format, packages: entries.length } };
  };
  const nothing = async () => ({ releases: [] });
  if (resource.spec.suspend) return { nodes: [], apply: nothing, remove: nothing, plan: nothing, planRemoval: nothing };
  return {
    nodes: [],
    async apply(session, { signal }) {
      const report = await check();
      await store(session, signal, record);
      return report;
    },
    remove: (session, { signal }) => store(session, signal, undefined).then(nothing),
    plan: (_, { awaitsDependencies }) => (awaitsDependencies ? nothing() : check()),
    planRemoval: nothing,
  };
}

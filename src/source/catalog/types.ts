import type { Chart } from '../../chart/types.ts';
import type { ChartSource, LoadOptions } from '../types.ts';
import type { Definition, PackageChart } from './definition.ts';

export type CatalogSource = { url: string } | { path: string };

export interface CatalogEntry {
  name: string;
  description: string;
  /** What the publisher recommends, which need not be the highest. */
  latestVersion: string;
  /** `Cluster` is installed once per cluster; `Namespaced`, any number of times. */
  scope: 'Cluster' | 'Namespaced';
  iconUrl?: string;
}

export interface Versions {
  latest: string;
  all: string[];
}

/** A Glasskube repository, a Helm repository whose charts are packages without settings, or a folder of Olares apps. */
export interface Catalog {
  /** Its address without credentials, for messages. */
  label: string;
  format: 'glasskube' | 'helm' | 'olares';
  entries: readonly CatalogEntry[];
  /** The names of the apps that are no longer offered, but can still be fetched for those who have them. */
  withdrawn?: readonly string[];
  /** Where an app's chart is, for a controller to look at again. */
  origin?(name: string): { source: ChartSource; options: LoadOptions };
  versions(name: string): Promise<Versions>;
  definition(name: string, version: string): Promise<Definition>;
  chart(definition: Definition, chart: PackageChart): Promise<Chart>;
  /** With `digest`, any other content is refused, and the cache answers without a request. */
  manifest(definition: Definition, url: string, digest?: string): Promise<Buffer>;
}

/** Reads the files of one catalogue. */
export interface CatalogFiles {
  label: string;
  /** `path` is relative to the catalogue's root. `reduce` turns the content into what is cached and given. */
  read(path: string, options?: { reduce?: (content: Buffer) => Promise<Buffer>; digest?: string }): Promise<Buffer>;
  /** A chart of a Helm repository. `archive` is where its index says that it is. */
  chart(name: string, version: string, archive: string): Promise<Chart>;
}

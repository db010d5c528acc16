import { existsSync, readdirSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Catalog } from '../../source/catalog/types.ts';
import { createChartStore } from '../../source/store.ts';
import type { Invocation } from '../command.ts';
import { addClusterFlags, type ClusterFlags } from '../flags/cluster.ts';
import { addFormatFlag, type FormatFlags } from '../output/format.ts';

export interface CatalogFlags extends ClusterFlags, FormatFlags {
  catalog?: string;
}

export function addCatalogFlags(command: Command): Command {
  command.option('--catalog <catalog>', "a URL, a folder, or the name of a Catalog (default: the namespace's)");
  return addClusterFlags(addFormatFlag(command));
}

function holdsCatalog(folder: string): boolean {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return false;
  const signs = ['index.yaml', ...readdirSync(folder).map((name) => `${name}/OlaresManifest.yaml`)];
  return signs.some((path) => existsSync(resolve(folder, path)));
}

/** A bare word is a Catalog's name, unless it is a folder with an index or an Olares app in it. */
export function catalogReferenceOf(
  text: string | undefined,
): { url?: string; path?: string; name?: string } | undefined {
  if (text === undefined) return undefined;
  if (/:\/\/|^[\w.-]+@[\w.-]+:/.test(text)) return { url: text };
  return /^\.|\//.test(text) || holdsCatalog(text) ? { path: resolve(text) } : { name: text };
}

/** A URL or a folder needs no cluster, and none of the code for one. Without `--catalog`, all of the namespace's. */
export async function openCatalogs(
  flags: CatalogFlags,
  invocation: Invocation,
): Promise<{ name: string; catalog: Catalog }[]> {
  const { url, path } = catalogReferenceOf(flags.catalog) ?? {};
  const source = url === undefined ? path && { path } : { url };
  if (!source) return (await import('./workspace.ts')).openNamedCatalogs(flags, invocation);
  const catalog = await createChartStore({ env: invocation.env }).catalog(source);
  return [{ name: catalog.label, catalog }];
}

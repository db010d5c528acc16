import type { Command } from 'commander';
import { searchEntries } from '../../source/catalog/search.ts';
import { addCatalogFlags, type CatalogFlags, openCatalogs } from '../catalog/flags.ts';
import type { Invocation } from '../command.ts';
import { addExamples } from '../help.ts';
import { print } from '../output/format.ts';
import { alignColumns } from '../output/style.ts';

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'search cache --catalog examples/catalog');
  addCatalogFlags(
    command.argument('[words...]', 'what the name or description must hold (default: list everything)'),
  ).action(async (words: string[], flags: CatalogFlags) => {
    const catalogs = await openCatalogs(flags, invocation);
    const entries = catalogs.flatMap(({ name, catalog }) =>
      catalog.entries.map((entry) => ({ ...entry, catalog: name })),
    );
    const found = searchEntries(entries, words.join(' '));
    if (found.length === 0) process.stderr.write('No package matches.\n');
    print(flags, found, () => {
      const rows = found.map((entry) => [
        entry.name,
        entry.latestVersion,
        entry.catalog,
        entry.description.replace(/\s+/g, ' '),
      ]);
      const table = [['NAME', 'VERSION', 'CATALOG', 'DESCRIPTION'], ...rows];
      return found.length === 0
        ? ''
        : alignColumns(catalogs.length > 1 ? table : table.map((row) => row.toSpliced(2, 1)));
    });
  });
}

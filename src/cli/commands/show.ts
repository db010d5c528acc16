import type { Command } from 'commander';
import { DavitError } from '../../base/error.ts';
import { chooseVersion } from '../../kinds/package/choose-version.ts';
import type { Definition, SettingDefinition } from '../../source/catalog/definition.ts';
import { addCatalogFlags, type CatalogFlags, openCatalogs } from '../catalog/flags.ts';
import type { Invocation } from '../command.ts';
import { addExamples } from '../help.ts';
import { print } from '../output/format.ts';
import { alignColumns, indent } from '../output/style.ts';

function settingRow([name, { type, options, constraints, defaultValue, metadata }]: [
  string,
  SettingDefinition,
]): string[] {
  const limits = Object.entries(constraints).flatMap(([key, limit]) =>
    limit === false ? [] : limit === true ? key : `${key} ${limit}`,
  );
  const kind = [type === 'options' ? options.map((option) => JSON.stringify(option)).join('|') : type, ...limits].join(
    ', ',
  );
  const about = (metadata?.description || metadata?.label || '').replace(/\s+/g, ' ');
  return [name, kind, defaultValue === undefined ? '' : `default ${defaultValue}`, about];
}

function describe(definition: Definition, versions: readonly string[]): string {
  const { name, version, scope, defaultNamespace, shortDescription, longDescription } = definition;
  const requirement = (one: { name: string; version?: string }): string[] => [one.name, one.version ?? ''];
  const sections: Record<string, string[][]> = {
    Scope: [
      [scope === 'Cluster' ? `once per cluster${defaultNamespace ? `, in ${defaultNamespace}` : ''}` : 'any namespace'],
    ],
    Versions: [[versions.slice(0, 10).join(', ') + (versions.length > 10 ? `, and ${versions.length - 10} more` : '')]],
    Charts: definition.charts.map((chart) => [chart.name, chart.version, chart.repository]),
    Manifests: definition.manifests.map(({ url }) => [url]),
    Dependencies: definition.dependencies.map(requirement),
    Components: definition.components.map(requirement),
    Settings: Object.entries(definition.valueDefinitions).map(settingRow),
    Entrypoints: definition.entrypoints.map((one) => [one.name ?? one.serviceName, `${one.scheme}, port ${one.port}`]),
    Links: definition.references.map(({ label, url }) => [label, url]),
  };
  const heading = [`${name} ${version}`, shortDescription.trim(), longDescription.trim()].filter(Boolean).join('\n');
  const parts = Object.entries(sections).map(([title, rows]) =>
    rows.length > 0 ? `\n${title}:\n${indent(alignColumns(rows), '  ')}` : '',
  );
  return `${heading}\n${parts.join('')}`;
}

export function define(command: Command, invocation: Invocation): void {
  addExamples(command, 'show guestbook --catalog examples/catalog');
  addCatalogFlags(
    command
      .argument('<package>')
      .option('--version <version>', "a version or a range (default: the catalogue's latest)"),
  ).action(async (name: string, flags: CatalogFlags & { version?: string }) => {
    const catalogs = (await openCatalogs(flags, invocation)).map(({ catalog }) => catalog);
    const catalog = catalogs.find(({ entries }) => entries.some((entry) => entry.name === name)) ?? catalogs[0];
    if (!catalog) throw new DavitError('package-not-found', `there is no catalogue to find ${name} in`);
    const { latest, all } = await catalog.versions(name);
    const definition = await catalog.definition(name, await chooseVersion(catalog, { name, asked: flags.version }));
    print(flags, { ...definition, latestVersion: latest, versions: all }, () => describe(definition, all));
  });
}

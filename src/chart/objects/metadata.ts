import { type Dict, STRING_MAP, TypedMap, type Value } from '../../go/value.ts';
import type { ChartNode } from '../dependencies.ts';
import type { ChartDependency } from '../types.ts';

export function dict(entries: Record<string, Value>): Dict {
  return new Map(Object.entries(entries));
}

function dependencyObject(dependency: ChartDependency): Dict {
  return dict({
    Name: dependency.name,
    Version: dependency.version ?? '',
    Repository: dependency.repository,
    Condition: dependency.condition ?? '',
    Tags: dependency.tags ?? [],
    Enabled: dependency.enabled ?? false,
    ImportValues: (dependency['import-values'] ?? []).map((entry) => new TypedMap(STRING_MAP, Object.entries(entry))),
    Alias: dependency.alias ?? '',
  });
}

/** `.Chart`: a map with the field names of Helm's Go struct. */
export function metadataObject({ chart: { metadata }, name, dependencies }: ChartNode, isRoot: boolean): Dict {
  return dict({
    Name: name,
    Home: metadata.home ?? '',
    Sources: metadata.sources ?? [],
    Version: metadata.version,
    Description: metadata.description ?? '',
    Keywords: metadata.keywords ?? [],
    Maintainers: (metadata.maintainers ?? []).map((person) =>
      dict({ Name: person.name ?? '', Email: person.email ?? '', URL: person.url ?? '' }),
    ),
    Icon: metadata.icon ?? '',
    APIVersion: metadata.apiVersion,
    Condition: metadata.condition ?? '',
    Tags: metadata.tags ?? '',
    AppVersion: metadata.appVersion ?? '',
    Deprecated: metadata.deprecated ?? false,
    Annotations: new TypedMap(STRING_MAP, metadata.annotations ? Object.entries(metadata.annotations) : null),
    KubeVersion: metadata.kubeVersion ?? '',
    Dependencies: dependencies.map(dependencyObject),
    Type: metadata.type ?? '',
    IsRoot: isRoot,
  });
}

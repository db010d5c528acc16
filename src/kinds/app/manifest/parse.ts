import { messageOf } from '../../../base/error.ts';
import type { Fields } from '../../../chart/fields.ts';
import { parseConstraint } from '../../../go/semver.ts';
import { readAccess } from './access.ts';
import {
  choiceOf,
  countOf,
  flagOf,
  itemsOf,
  namedItemsOf,
  nameOf,
  optionalText,
  requiredText,
} from '../../../source/catalog/olares-fields.ts';
import { readSettings } from '../../../source/catalog/olares-settings.ts';
import { readMiddleware } from './middleware.ts';
import type { AppManifest, Dependency } from './types.ts';

function dependency(fields: Fields): Dependency {
  const version = fields.text('version');
  try {
    if (version) parseConstraint(version);
  } catch (error) {
    throw fields.invalid('version', `is not a range of versions: ${messageOf(error)}`);
  }
  return {
    name: requiredText(fields, 'name'),
    type: choiceOf(fields, 'type', ['system', 'application', 'middleware'], 'application'),
    version,
    mandatory: flagOf(fields, 'mandatory'),
    selfRely: flagOf(fields, 'selfRely'),
  };
}

function replicaCounts(root: Fields): Record<string, number> {
  const counts = root.struct('workloadReplicas');
  const names = Object.keys(root.map('workloadReplicas') ?? {});
  return Object.fromEntries(names.map((name) => [name, countOf(counts, name, [0, 10_000], 1)]));
}

function subChartsOf(spec: Fields, name: string): AppManifest['subCharts'] {
  const parts = namedItemsOf(spec, 'subCharts', (part) => ({
    name: nameOf(part, 'name', 'app'),
    shared: flagOf(part, 'shared'),
  }));
  if (!parts.some((part) => part.name === name))
    throw spec.invalid('subCharts', `needs one named ${name}, like the app`);
  return parts;
}

/** Unknown and misplaced keys are passed over. A known one that cannot be honoured is an error. */
export function parseManifest(root: Fields): AppManifest {
  const [metadata, spec, options] = [root.struct('metadata'), root.struct('spec'), root.struct('options')];
  const scope = options.struct('appScope');
  const generation = choiceOf(root, 'apiVersion', ['v1', 'v2', 'v3'], 'v1');
  const name = nameOf(metadata, 'name', 'app');
  const requiredGpu = spec.text('requiredGpu');
  return {
    generation,
    type: choiceOf(root, 'olaresManifest.type', ['app', 'middleware'], 'app'),
    name,
    version: requiredText(metadata, 'version'),
    title: metadata.text('title') || name,
    description: metadata.text('description'),
    icon: metadata.text('icon'),
    target: metadata.text('target') && nameOf(metadata, 'target', 'word'),
    categories: metadata.textList('categories'),
    ...readAccess(root),
    tailscaleAcls: itemsOf(root.struct('tailscale'), 'acls', (acl) => ({
      proto: acl.text('proto'),
      dst: acl.textList('dst'),
    })),
    workloadReplicas: replicaCounts(root),
    middleware: readMiddleware(root.struct('middleware')),
    settings: readSettings(root),
    architectures: spec.textList('supportArch'),
    accelerators: itemsOf(spec, 'accelerator', (entry) => requiredText(entry, 'mode')),
    requiredGpu: Number.parseFloat(requiredGpu) > 0 ? requiredGpu : undefined,
    onlyAdmin: flagOf(spec, 'onlyAdmin'),
    runAsUser: flagOf(spec, 'runAsUser'),
    namespace: optionalText(spec, 'namespace'),
    subCharts: generation === 'v2' ? subChartsOf(spec, name) : [],
    dependencies: itemsOf(options, 'dependencies', dependency),
    conflicts: itemsOf(options, 'conflicts', (conflict) => requiredText(conflict, 'name')),
    clusterScoped: flagOf(scope, 'clusterScoped'),
    appRefs: scope.textList('appRef'),
    shared: flagOf(options, 'shared'),
    allowMultipleInstall: flagOf(options, 'allowMultipleInstall'),
    apiTimeout: countOf(options, 'apiTimeout', [0, 2 ** 31], 15),
    allowedOutboundPorts: options
      .textList('allowedOutboundPorts')
      .map(Number)
      .filter((port) => Number.isInteger(port) && port > 0 && port <= 65_535),
  };
}

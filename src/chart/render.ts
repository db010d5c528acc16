import { DavitError } from '../base/error.ts';
import { Budget } from '../go/budget.ts';
import { type Dict, fromJson, int, PlainView, TypedMap, type Value } from '../go/value.ts';
import { TemplateSet } from '../template/template-set.ts';
import { coalesce, mapAt } from './coalesce.ts';
import { type ChartNode, incompleteChart, missingDependencies, resolveChart } from './dependencies.ts';
import { layoutOf, type TemplateFile } from './layout.ts';
import { Capabilities } from './objects/capabilities.ts';
import { filesObject } from './objects/files.ts';
import { dict, metadataObject } from './objects/metadata.ts';
import { VALUES } from './objects/values.ts';
import { checkReleaseName } from './release-name.ts';
import { checkSchemas } from './schema/check.ts';
import { arrangeOutputs } from './sort.ts';
import type { Chart, Rendered, RenderOptions } from './types.ts';

function releaseObject(name: string, { namespace, revision = 1, isUpgrade = false }: RenderOptions): Dict {
  return dict({
    Name: name,
    Namespace: namespace || 'default',
    Revision: int(revision),
    IsInstall: !isUpgrade,
    IsUpgrade: isUpgrade,
    Service: 'Helm',
  });
}

/**
 * The `.` of each chart. All its templates share it, and its `.Values` is the very map that its parent sees under its
 * name, so what one template sets reaches those that run later.
 */
function rootObjects(root: ChartNode, values: Dict, shared: Record<string, Value>): Map<ChartNode, Dict> {
  const objects = new Map<ChartNode, Dict>();
  const add = (node: ChartNode, section: Dict | undefined): { object: Dict; ownValues: Dict } => {
    const ownValues = new TypedMap(VALUES, section);
    const subcharts: Dict = new Map();
    for (const subchart of node.subcharts) {
      const added = add(subchart, mapAt(ownValues, subchart.name));
      ownValues.set(subchart.name, new PlainView(added.ownValues));
      subcharts.set(subchart.name, new PlainView(added.object));
    }
    const object = new TypedMap(VALUES, Object.entries(shared))
      .set('Chart', metadataObject(node, node === root))
      .set('Files', filesObject(node.chart.files))
      .set('Values', ownValues)
      .set('Subcharts', subcharts);
    objects.set(node, object);
    return { object, ownValues };
  };
  add(root, values);
  return objects;
}

function runTemplates(
  templates: readonly TemplateFile[],
  objects: ReadonlyMap<ChartNode, Dict>,
  options: RenderOptions,
): Map<string, string> {
  const set = new TemplateSet(options);
  for (const { path, source } of templates) set.add(path, source);
  const outputs = new Map<string, string>();
  for (const { path, basePath, owner, isPartial } of templates) {
    if (isPartial) continue;
    const template = new TypedMap(VALUES).set('Name', path).set('BasePath', basePath);
    outputs.set(path, set.execute(path, objects.get(owner)?.set('Template', template)));
  }
  return outputs;
}

/** Removes every notes file from `outputs`, and returns the text of those that are wanted, the outermost first. */
function takeNotes(outputs: Map<string, string>, isWanted: (path: string) => boolean): string {
  const notes: string[] = [];
  for (const [path, text] of outputs) {
    if (!path.endsWith('NOTES.txt')) continue;
    outputs.delete(path);
    if (text !== '' && isWanted(path)) notes.push(text);
  }
  return notes.reverse().join('\n');
}

function checkInstallable(chart: Chart): void {
  if (chart.metadata.type === 'library') {
    throw new DavitError('library-chart', `${chart.metadata.name} is a library chart, which has nothing to install`, {
      hint: 'Use it as a dependency of an application chart.',
    });
  }
  const missing = missingDependencies(chart);
  if (missing.length > 0) throw incompleteChart(chart, missing, 'Put it in charts/.');
}

/** Renders a chart as Helm does. Neither the chart nor the options change. */
export function renderChart(chart: Chart, options: RenderOptions = {}): Rendered {
  const { name = 'release-name', values: userValues = {} } = options;
  checkReleaseName(name);
  checkInstallable(chart);
  const capabilities = new Capabilities(options);
  capabilities.checkSupported(chart.metadata);

  return new Budget().run(() => {
    const { root, warnings: treeWarnings } = resolveChart(chart, userValues);
    const warnings = new Set(treeWarnings);
    if (chart.metadata.deprecated) warnings.add(`the chart ${root.name} is deprecated`);
    const values = coalesce(root, fromJson(userValues), warnings);
    if (!options.skipSchemaValidation) checkSchemas(root, values, options.remoteSchemas);

    const { templates, crds, stored } = layoutOf(root);
    const shared = { Release: releaseObject(name, options), Capabilities: capabilities.toObject() };
    const outputs = runTemplates(templates, rootObjects(root, values, shared), options);
    const notes = takeNotes(outputs, (path) => options.subchartNotes || path === `${root.name}/templates/NOTES.txt`);
    const arranged = arrangeOutputs(outputs);
    return {
      ...arranged,
      notes,
      crds: [...crds],
      stored,
      capabilityReads: capabilities.reads,
      warnings: [...warnings, ...arranged.warnings],
    };
  });
}

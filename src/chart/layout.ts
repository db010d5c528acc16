import type { JsonObject } from '../base/json.ts';
import { allocate, COST } from '../go/budget.ts';
import { compareBytes, fromBytes } from '../go/bytes.ts';
import { toJson } from '../go/value.ts';
import type { ChartNode } from './dependencies.ts';
import type { Rendered } from './types.ts';

export interface TemplateFile {
  /** From the outermost chart's name down, as in `web/charts/db/templates/service.yaml`. */
  path: string;
  source: Buffer;
  owner: ChartNode;
  /** The owner's `templates` folder. */
  basePath: string;
  /** Its base name starts with `_`, so it only defines. */
  isPartial: boolean;
}

/** The files of a resolved chart, and whatever else is the same in each of its renders. */
export interface Layout {
  /** In the order that Helm parses and runs them: the deepest path first, then in reverse byte order. */
  templates: TemplateFile[];
  crds: Rendered['crds'];
  stored: Rendered['stored'];
}

function collect(node: ChartNode, folder: string, templates: Map<string, TemplateFile>, crds: Layout['crds']): void {
  const { chart } = node;
  const basePath = `${folder}/templates`;
  for (const { name, data } of chart.templates) {
    const path = `${folder}/${name}`;
    const isPartial = name.charAt(name.lastIndexOf('/') + 1) === '_';
    allocate(COST.collection + path.length);
    if (isPartial || chart.metadata.type !== 'library')
      templates.set(path, { path, source: data, owner: node, basePath, isPartial });
  }
  for (const { name, data } of chart.files) {
    if (!name.startsWith('crds/') || !/\.(ya?ml|json)$/i.test(name)) continue;
    allocate(COST.collection + data.length);
    crds.push({ path: `${folder}/${name}`, text: fromBytes(data) });
  }
  for (const subchart of node.subcharts) collect(subchart, `${folder}/charts/${subchart.name}`, templates, crds);
}

function storedForm(root: ChartNode): Rendered['stored'] {
  const { dependencies: _declared, ...metadata } = root.chart.metadata;
  let values: JsonObject | undefined;
  return {
    metadata: root.dependencies.length > 0 ? { ...metadata, dependencies: [...root.dependencies] } : metadata,
    get values() {
      values ??= toJson(root.defaults) as JsonObject;
      return values;
    },
  };
}

const layouts = new WeakMap<ChartNode, Layout>();

export function layoutOf(root: ChartNode): Layout {
  let layout = layouts.get(root);
  if (!layout) {
    const byPath = new Map<string, TemplateFile>();
    const crds: Layout['crds'] = [];
    collect(root, root.name, byPath, crds);
    const templates = [...byPath.values()]
      .map((file) => ({ file, depth: file.path.split('/').length }))
      .sort((a, b) => b.depth - a.depth || compareBytes(b.file.path, a.file.path))
      .map(({ file }) => file);
    layout = { templates, crds, stored: storedForm(root) };
    layouts.set(root, layout);
  }
  return layout;
}

import { DavitError, naming } from '../base/error.ts';
import { Budget } from '../go/budget.ts';
import { compareBytes, sortByBytes } from '../go/bytes.ts';
import { nodeCrypto } from '../go/crypto.ts';
import { SizeAllowance } from './allowance.ts';
import { filesFromArchive } from './archive.ts';
import { readLock, readMetadata } from './metadata.ts';
import type { Chart, ChartFile } from './types.ts';
import { readValues } from './values.ts';

const MAX_SUBCHART_DEPTH = 32;
const DESCRIBING_FILES = new Set(['Chart.yaml', 'Chart.lock', 'values.yaml', 'values.schema.json']);
/** These describe a chart too, but a v1 chart also shows them in `.Files`. */
const REQUIREMENT_FILES = new Set(['requirements.yaml', 'requirements.lock']);

interface Nesting {
  allowance: SizeAllowance;
  /** Where this chart lies in the outermost one, such as `charts/db/`. */
  folder: string;
  depth: number;
}

function digestOf(files: readonly ChartFile[]): string {
  const hash = nodeCrypto().createHash('sha256');
  for (const { name, data } of files.toSorted((a, b) => compareBytes(a.name, b.name)))
    hash.update(`${JSON.stringify(name)}${data.length}:`).update(data);
  return hash.digest('hex');
}

/** The files under `charts/`, by the folder or archive that they belong to. An archive's one file has no name. */
function groupBySubchart(files: readonly ChartFile[]): Map<string, ChartFile[]> {
  const groups = new Map<string, ChartFile[]>();
  for (const { name, data } of files) {
    const slash = name.indexOf('/', 'charts/'.length);
    const entry = name.slice('charts/'.length, slash < 0 ? undefined : slash);
    if (entry.startsWith('_') || entry.startsWith('.')) continue;
    const group = groups.get(entry) ?? [];
    group.push({ name: slash < 0 ? '' : name.slice(slash + 1), data });
    groups.set(entry, group);
  }
  return groups;
}

function loadSubcharts(files: readonly ChartFile[], { allowance, folder, depth }: Nesting): Chart[] {
  const groups = groupBySubchart(files);
  if (groups.size > 0 && depth === MAX_SUBCHART_DEPTH)
    throw new DavitError('chart-limit', `the chart passed the limit of ${MAX_SUBCHART_DEPTH} levels of subcharts`);
  return sortByBytes([...groups.keys()]).map((entry) => {
    const nesting = { allowance, folder: `${folder}charts/${entry}/`, depth: depth + 1 };
    const group = groups.get(entry) ?? [];
    const archive = entry.endsWith('.tgz') && group.find((file) => file.name === '');
    if (!archive) return assemble(group, nesting);
    return assemble(
      naming(`${folder}charts/${entry}`, () => filesFromArchive(archive.data, allowance)),
      nesting,
    );
  });
}

function assemble(raw: readonly ChartFile[], nesting: Nesting): Chart {
  const describing = new Map<string, ChartFile>();
  const templates: ChartFile[] = [];
  const nested: ChartFile[] = [];
  const files: ChartFile[] = [];
  for (const file of raw) {
    const { name, data } = file;
    if (DESCRIBING_FILES.has(name) || REQUIREMENT_FILES.has(name))
      describing.set(name, { name: nesting.folder + name, data });
    if (name.startsWith('templates/')) templates.push(file);
    else if (name.startsWith('charts/') && !name.endsWith('.prov')) nested.push(file);
    else if (!DESCRIBING_FILES.has(name)) files.push(file);
  }

  const chartFile = describing.get('Chart.yaml');
  if (!chartFile) {
    throw new DavitError('invalid-chart', `${nesting.folder}Chart.yaml is missing`, {
      hint: nesting.folder && 'Whatever lies in charts/ must be a chart, or have a name that starts with "_" or ".".',
    });
  }
  const metadata = readMetadata(chartFile, describing.get('requirements.yaml'));
  const lock = describing.get('requirements.lock') ?? describing.get('Chart.lock');
  const values = describing.get('values.yaml');
  let digest: string | undefined;
  return {
    metadata,
    lock: lock && readLock(lock),
    values: values ? readValues(values.data, values.name) : {},
    schema: describing.get('values.schema.json')?.data,
    templates,
    files: metadata.apiVersion === 'v1' ? files : files.filter((file) => !REQUIREMENT_FILES.has(file.name)),
    subcharts: loadSubcharts(nested, nesting),
    raw,
    get digest() {
      digest ??= digestOf(raw);
      return digest;
    },
  };
}

/** A chart and its subcharts, from files named relative to its root. */
export function chartFromFiles(files: readonly ChartFile[]): Chart {
  const allowance = new SizeAllowance();
  for (const { data } of files) allowance.take(data.length);
  const chart = new Budget().run(() => assemble(files, { allowance, folder: '', depth: 0 }));
  const { apiVersion } = chart.metadata;
  if (apiVersion !== 'v1' && apiVersion !== 'v2')
    throw new DavitError('invalid-chart', `Chart.yaml: apiVersion must be v1 or v2, not "${apiVersion}"`);
  return chart;
}

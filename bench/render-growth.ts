import { chartYaml, printedFor, under } from '../test/support/chart-builder.ts';
import type { Files } from '../test/support/helm-oracle.ts';
import { counted, type Measured, type SuiteOptions, seconds, times as multiple } from './support/figures.ts';
import { median, millisecondsOf } from './support/timing.ts';

const times = <T>(count: number, make: (index: number) => T): T[] => Array.from({ length: count }, (_, i) => make(i));

/** A definition, an `include` and a `tpl`. `id` makes the text new, so that nothing parsed earlier serves it. */
function configMap(id: string): string {
  return `{{ define "name-${id}" }}{{ .Release.Name }}-${id}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name-${id}" . }}
  namespace: {{ tpl "{{ .Release.Namespace }}" . }}
data:
  {{- toYaml .Values.data | nindent 2 }}
`;
}

function dataValues(count: number): string {
  return `enabled: true\ndata:\n${times(count, (index) => `  key${index}: value ${index}\n`).join('')}`;
}

function subchart(name: string, id: string): Files {
  return under(`charts/${name}`, {
    'Chart.yaml': chartYaml(name, { dependencies: [{ name: 'common', version: '*' }] }),
    'values.yaml': dataValues(5),
    'templates/map.yaml': configMap(id),
    'charts/common/Chart.yaml': chartYaml('common', { type: 'library' }),
  });
}

const shapes: { grown: string; size: number; files: (size: number, run: string) => Files }[] = [
  {
    grown: 'templates',
    size: 500,
    files: (size, run) => ({
      'values.yaml': dataValues(5),
      ...Object.fromEntries(times(size, (index) => [`templates/map${index}.yaml`, configMap(`${run}-${index}`)])),
    }),
  },
  {
    grown: 'values',
    size: 10_000,
    files: (size, run) => ({ 'values.yaml': dataValues(size), 'templates/map.yaml': configMap(run) }),
  },
  {
    grown: 'subcharts',
    size: 200,
    files(size, run) {
      const names = times(size, (index) => `sub${index}`);
      const dependencies = names.map((name) => ({ name, version: '*', condition: `${name}.enabled` }));
      const parent = { 'Chart.yaml': chartYaml('parent', { dependencies }) };
      return Object.assign(parent, ...names.map((name) => subchart(name, `${run}-${name}`)));
    },
  },
];

/** Loads and renders a generated chart, and the same chart with one dimension ten times as large. */
export async function benchRenderGrowth({ repeats }: SuiteOptions): Promise<Measured> {
  // From the size of a real chart, and again from the size of the largest ones.
  const steps = shapes.flatMap((shape) => [{ ...shape, size: shape.size / 10 }, shape]);
  const rows = steps.map(({ grown, size, files }) => {
    const time = (count: number, run: number): number => {
      const chart = files(count, `${grown}-${size}-${count}-${run}`);
      return millisecondsOf(() => printedFor(chart));
    };
    const pairs = times(repeats(5), (run) => ({ large: time(size * 10, run), small: time(size, run) }));
    const [small, large] = [median(pairs.map((pair) => pair.small)), median(pairs.map((pair) => pair.large))];
    const sizes = `${counted(size)} to ${counted(size * 10)} ${grown}`;
    return [sizes, seconds(small / 1000), seconds(large / 1000), multiple(large / small)];
  });
  return { tables: [{ header: ['Load and render', 'Small', 'Large', 'Growth in time'], rows }] };
}

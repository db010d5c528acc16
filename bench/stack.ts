import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { markdownTable, secondsOf, type Workbench, withWorkbench } from './support/workbench.ts';

const repeats = 3;
const layers = 10;
const width = 20;
const apiVersion = 'davit.dev/v1alpha1';

interface Node {
  name: string;
  dependsOn: string[];
}

function chainOf(length: number): Node[] {
  return Array.from({ length }, (_, index) => ({ name: `m${index}`, dependsOn: index > 0 ? [`m${index - 1}`] : [] }));
}

/** Each member depends on two of the layer above it. */
const graph: Node[] = Array.from({ length: layers * width }, (_, index) => {
  const above = index - (index % width) - width;
  return { name: `m${index}`, dependsOn: above < 0 ? [] : [index, index + 7].map((at) => `m${above + (at % width)}`) };
});

type Resources = (namespace: string, fields: object) => object[];

const stackOf =
  (nodes: readonly Node[]): Resources =>
  (namespace, fields) => [
    {
      apiVersion,
      kind: 'Stack',
      metadata: { name: 'bench', namespace },
      spec: { releases: nodes.map((node) => ({ ...node, ...fields })) },
    },
  ];

const independent: Resources = (namespace, spec) =>
  graph.map(({ name }) => ({ apiVersion, kind: 'Release', metadata: { name, namespace }, spec }));

function writeChart({ folder }: Workbench): string {
  const path = join(folder, 'one');
  mkdirSync(join(path, 'templates'), { recursive: true });
  writeFileSync(join(path, 'Chart.yaml'), 'apiVersion: v2\nname: one\nversion: 1.0.0\n');
  const configMap =
    'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  text: {{ .Values.text }}\n';
  writeFileSync(join(path, 'templates', 'map.yaml'), configMap);
  return path;
}

const contestants: [string, Resources][] = [
  ['A Stack that is a chain of 20', stackOf(chainOf(20))],
  [`A Stack that is a graph of ${graph.length}, ${layers} deep`, stackOf(graph)],
  [`${graph.length} independent Releases`, independent],
  [`A Stack that is a chain of ${layers}`, stackOf(chainOf(layers))],
];

/** Times `davit apply` as a whole process, on members of one ConfigMap each. */
export function benchStack(): Promise<string> {
  return withWorkbench(async (bench) => {
    const chart = { path: writeChart(bench) };
    const times = contestants.map((): number[][] => [[], [], []]);
    // The first round warms up the code cache and the API server. Taking turns spreads any noise evenly.
    for (let round = 0; round <= repeats; round++) {
      for (const [index, [, resources]] of contestants.entries()) {
        for (const [column, text] of ['one', 'two', 'two'].entries()) {
          const file = bench.write('resources.yaml', resources(`bench-${round}-${index}`, { chart, values: { text } }));
          const seconds = await secondsOf(() => bench.davit(['apply', '-f', file]));
          if (round > 0) times[index]?.[column]?.push(seconds);
        }
      }
    }
    const medians = times.map((columns) => columns.map((all) => all.sort((a, b) => a - b)[repeats >> 1] as number));
    const [releases = [], longestChain = []] = medians.slice(2);
    const row = (title: string, seconds: readonly number[] = []): string[] => [
      title,
      ...seconds.map((one) => `${one.toFixed(2)} s`),
    ];
    return markdownTable(
      [`Median of ${repeats}`, 'Install', 'Upgrade', 'No change'],
      [
        ...contestants.map(([title], index) => row(title, medians[index])),
        row(
          'The last two together',
          releases.map((seconds, column) => seconds + (longestChain[column] as number)),
        ),
      ],
    );
  });
}

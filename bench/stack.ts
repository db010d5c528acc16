import { apiVersion } from '../src/spec/fields.ts';
import { type Measured, type SuiteOptions, seconds } from './support/figures.ts';
import { Samples } from './support/timing.ts';
import { verifyDeployed } from './support/verify.ts';
import { secondsOf, withWorkbench } from './support/workbench.ts';

const layers = 10;
const width = 20;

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

const chartFiles = {
  'Chart.yaml': 'apiVersion: v2\nname: one\nversion: 1.0.0\n',
  'templates/map.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  text: {{ .Values.text }}\n',
};

const contestants: [title: string, releases: number, resources: Resources][] = [
  ['A Stack that is a chain of 20', 20, stackOf(chainOf(20))],
  [`A Stack that is a graph of ${graph.length}, ${layers} deep`, graph.length, stackOf(graph)],
  [`${graph.length} independent Releases`, graph.length, independent],
];

const steps = [
  { step: 'Install', command: 'apply', text: 'one', revision: 1 },
  { step: 'Plan an upgrade', command: 'plan', text: 'two', revision: 1 },
  { step: 'Upgrade', command: 'apply', text: 'two', revision: 2 },
  { step: 'No change', command: 'apply', text: 'two', revision: 2 },
  { step: 'Delete', command: 'delete', text: 'two' },
];

/** Whole processes, on members of one ConfigMap each. */
export function benchStack({ repeats }: SuiteOptions): Promise<Measured> {
  return withWorkbench(async (bench) => {
    const chart = { path: bench.writeFolder('one', chartFiles) };
    const samples = new Samples();
    // Taking turns spreads any noise evenly, and the median leaves out the first round's cold caches.
    for (let round = 0; round < repeats(3); round++) {
      for (const [index, [title, releases, resources]] of contestants.entries()) {
        const namespace = `bench-${round}-${index}`;
        for (const { step, command, text, revision } of steps) {
          const file = bench.write('resources.yaml', resources(namespace, { chart, values: { text } }));
          samples.add(`${title} ${step}`, await secondsOf(() => bench.davit([command, '-f', file])));
          await verifyDeployed(bench.kube, { namespace, releases: revision ? releases : 0, revision });
        }
      }
    }
    const rows = contestants.map(([title]) => [
      title,
      ...steps.map(({ step }) => seconds(samples.median(`${title} ${step}`))),
    ]);
    return { tables: [{ header: ['Resources', ...steps.map(({ step }) => step)], rows }] };
  });
}

import { DavitError } from '../../base/error.ts';
import type { Dict } from '../../go/value.ts';
import { mapAt } from '../coalesce.ts';
import type { ChartNode } from '../dependencies.ts';
import type { RenderOptions } from '../types.ts';
import { compileSchema } from './compile.ts';
import { SchemaDocuments } from './document.ts';
import { type Fault, faultsOf, type Place, type Rule } from './rule.ts';

type RemoteSchemas = RenderOptions['remoteSchemas'];

const SHOWN_FAULTS = 20;
const LONGEST_LINE = 400;
const compiled = new WeakMap<Buffer, Rule>();

function ruleOf(name: string, schema: Buffer, remote: RemoteSchemas): Rule {
  let rule = compiled.get(schema);
  if (!rule) {
    const documents = new SchemaDocuments(`the values.schema.json of ${name}`, schema, remote);
    rule = compileSchema(documents);
    if (!documents.usedRemote) compiled.set(schema, rule);
  }
  return rule;
}

/** The path as `--set` takes it. */
function pathOf(place: Place | undefined): string {
  if (!place) return '';
  const before = pathOf(place.parent);
  if (typeof place.key === 'number') return `${before}[${place.key}]`;
  return `${before}${before && '.'}${place.key.replaceAll('.', '\\.')}`;
}

function describe({ place, problem }: Fault): string {
  const line = `${pathOf(place) || 'the top level'} ${problem}`;
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}...` : line;
}

function faultsBelow(
  node: ChartNode,
  values: Dict | undefined,
  place: Place | undefined,
  remote: RemoteSchemas,
): Fault[] {
  const { schema } = node.chart;
  return [
    ...(schema ? faultsOf(ruleOf(node.name, schema, remote), values, place) : []),
    ...node.subcharts.flatMap((subchart) =>
      faultsBelow(subchart, mapAt(values, subchart.name), { parent: place, key: subchart.name }, remote),
    ),
  ];
}

/** Checks each enabled chart's part of the coalesced values against that chart's schema. */
export function checkSchemas(root: ChartNode, values: Dict, remote: RemoteSchemas): void {
  const faults = faultsBelow(root, values, undefined, remote);
  if (faults.length === 0) return;
  const lines = faults
    .slice(0, SHOWN_FAULTS)
    .flatMap((fault) => [
      `  ${describe(fault)}`,
      ...(fault.because ?? []).slice(0, SHOWN_FAULTS).map((cause) => `    ${describe(cause)}`),
    ]);
  if (faults.length > SHOWN_FAULTS) lines.push(`  and ${faults.length - SHOWN_FAULTS} more`);
  throw new DavitError('schema-violation', `the values do not meet the schema of ${root.name}:\n${lines.join('\n')}`);
}

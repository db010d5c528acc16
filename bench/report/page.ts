import type { Target } from '../support/figures.ts';
import type { Results } from '../support/results.ts';
import { markdownOf } from './tables.ts';

const marked = /(<!-- bench: ([a-z-]+) -->\n)[^]*?(<!-- \/bench -->)/g;
const picture = "![Davit's speed as a multiple of its peer's, for each row of the table below](performance.svg)";

/** In the order given, whatever the order in which the suites were run. */
export function targetsOf(results: Results, order: readonly string[]): Target[] {
  return order.flatMap((suite) => results[suite]?.targets ?? []);
}

function machinesOf(results: Results): string {
  const machines = [...new Set(Object.values(results).map(({ machine }) => machine))];
  const suitesOn = (machine: string): string[] =>
    Object.keys(results).filter((name) => results[name]?.machine === machine);
  const described = machines.map((machine) =>
    machines.length > 1 ? `${machine} (${suitesOn(machine).join(', ')})` : machine,
  );
  return `Measured on ${described.join('; and on ')}.`;
}

/** Fills what lies between `<!-- bench: NAME -->` and `<!-- /bench -->`. NAME is a suite, `targets` or `machine`. */
export function fillPage(page: string, results: Results, targets: Target[]): string {
  const sections = new Map(
    Object.entries(results).flatMap(([name, { tables }]) => (tables ? [[name, markdownOf({ tables })] as const] : [])),
  );
  sections.set('targets', `${picture}\n\n${markdownOf({ targets })}`).set('machine', machinesOf(results));
  const markers = [...page.matchAll(marked)].map((match) => match[2]);
  const homeless = [...sections.keys()].filter((name) => !markers.includes(name));
  if (homeless.length > 0) throw new Error(`the page has no marker for: ${homeless.join(', ')}`);
  return page.replace(marked, (_, start: string, name: string, end: string) => {
    return `${start}\n${sections.get(name) ?? `Not measured. Run \`npm run bench -- ${name}\`.`}\n\n${end}`;
  });
}

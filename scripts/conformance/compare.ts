import { diffArrays } from 'diff';

function describe(expected: readonly string[], index: number, found: string | undefined): string {
  const source = expected.slice(0, index + 1).findLast((line) => line.startsWith('# Source: '));
  const show = (line: string | undefined): string =>
    line === undefined ? '(the end)' : JSON.stringify(line.slice(0, 300));
  return `line ${index + 1}${source ? `, in ${source.slice(10)}` : ''}\n  helm:  ${show(expected[index])}\n  davit: ${show(found)}`;
}

/** For each line of `base`, and for its end: the line that `other` has in its place, if the two part there. */
function departures(base: string[], other: string[]): Map<number, string | undefined> {
  const found = new Map<number, string | undefined>();
  if (base.length === other.length) {
    for (const [index, line] of base.entries()) if (line !== other[index]) found.set(index, other[index]);
    return found;
  }
  let [index, otherIndex] = [0, 0];
  let replacing = false;
  for (const { added, removed, count } of diffArrays(base, other)) {
    if (removed) for (let offset = 0; offset < count; offset++) found.set(index + offset, other[otherIndex + offset]);
    else if (added && !replacing) found.set(index, other[otherIndex]);
    if (!added) index += count;
    if (!removed) otherIndex += count;
    replacing = removed;
  }
  return found;
}

/** Where Davit first departs from a line that is the same in all of Helm's runs. With one run, that is every line. */
export function firstDifference(helmRuns: readonly string[], davit: string): string | undefined {
  const [base = [], ...others] = helmRuns.map((run) => run.split('\n'));
  const lines = davit.split('\n');
  const unsteady = new Set(others.flatMap((other) => [...departures(base, other).keys()]));
  for (const [index, found] of departures(base, lines)) if (!unsteady.has(index)) return describe(base, index, found);
  const lengthVaries = others.some((other) => other.length !== base.length);
  return lengthVaries || lines.length === base.length
    ? undefined
    : `${lines.length} lines, where Helm has ${base.length}`;
}

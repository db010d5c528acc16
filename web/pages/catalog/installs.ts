import type { Row } from '../../../src/dashboard/api.ts';

/** The Packages and Apps that were installed from an entry of this name. */
export function installsOf(entry: string, rows: ReadonlyMap<string, Row>): Row[] {
  return [...rows.values()].filter(
    ({ kind, chart, name }) => (kind === 'Package' || kind === 'App') && (chart?.name ?? name) === entry,
  );
}

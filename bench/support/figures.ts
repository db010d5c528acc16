export interface Figure {
  value: number;
  unit: 's' | 'MiB' | 'x';
}

export type Cell = string | Figure;

export interface Table {
  header: string[];
  rows: Cell[][];
}

/** Davit's time for some work beside a peer's, in seconds, and what their ratio should be. */
export interface Target {
  work: string;
  davit: number;
  peer: { name: string; seconds: number };
  goal: { timesFaster: number } | { timesAsLong: number };
}

/** What a suite found. Targets go into the page's first table and its chart, and tables into the suite's section. */
export interface Measured {
  targets?: Target[];
  tables?: Table[];
}

export interface SuiteOptions {
  /** A folder of chart archives with a `cases.json`. It throws if none was given. */
  corpus: () => string;
  /** A count, or a tenth of it in a quick run. */
  sized: (count: number) => number;
  /** A number of repeats, or one in a quick run. */
  repeats: (count: number) => number;
}

export const seconds = (value: number): Figure => ({ value, unit: 's' });
export const mebibytes = (value: number): Figure => ({ value, unit: 'MiB' });
export const times = (value: number): Figure => ({ value, unit: 'x' });

export const counted = (count: number): string => count.toLocaleString('en-US');

export function formatCell(cell: Cell): string {
  if (typeof cell === 'string') return cell;
  const { value, unit } = cell;
  const digits = (number: number): string => (number >= 99.95 ? counted(Math.round(number)) : number.toPrecision(3));
  if (unit === 'x') return `${digits(value)}x`;
  if (unit === 'MiB') return `${counted(Math.round(value))} MiB`;
  return value < 0.9995 ? `${digits(value * 1000)} ms` : `${digits(value)} s`;
}

export function compared(davit: number, peer: number): string {
  return davit <= peer ? `${formatCell(times(peer / davit))} faster` : `${formatCell(times(davit / peer))} as long`;
}

/** The speed-up that a target asks for, which is below one where Davit may take longer than the peer. */
export function wantedSpeedUp({ goal }: Target): number {
  return 'timesFaster' in goal ? goal.timesFaster : 1 / goal.timesAsLong;
}

export function isMet(target: Target): boolean {
  return target.peer.seconds / target.davit >= wantedSpeedUp(target);
}

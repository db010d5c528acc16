import { compared, formatCell, isMet, type Measured, seconds, type Table, type Target } from '../support/figures.ts';

function markdownTable({ header, rows }: Table): string {
  const line = (cells: string[]): string => `| ${cells.join(' | ')} |`;
  return [line(header), `|${'---|'.repeat(header.length)}`, ...rows.map((row) => line(row.map(formatCell)))].join('\n');
}

function goalOf({ goal }: Target): string {
  if ('timesAsLong' in goal) return `at most ${goal.timesAsLong}x as long`;
  return goal.timesFaster === 1 ? 'faster' : `${goal.timesFaster}x faster`;
}

function targetTable(targets: readonly Target[]): Table {
  return {
    header: ['Work', 'Davit', 'Beside', 'Its time', 'Ratio', 'Target', 'Met'],
    rows: targets.map((target) => [
      target.work,
      seconds(target.davit),
      target.peer.name,
      seconds(target.peer.seconds),
      compared(target.davit, target.peer.seconds),
      goalOf(target),
      isMet(target) ? 'yes' : '**no**',
    ]),
  };
}

export function markdownOf({ targets = [], tables = [] }: Measured): string {
  return [...(targets.length > 0 ? [targetTable(targets)] : []), ...tables].map(markdownTable).join('\n\n');
}

import { styleText } from 'node:util';
import type { Environment } from '../../base/directories.ts';

export type Colour = 'red' | 'green' | 'yellow' | 'cyan' | 'dim' | 'bold';
export type Paint = (colour: Colour, text: string) => string;

/** Colours text for a terminal, and leaves it alone for a pipe or under NO_COLOR. */
export function painterFor(stream: NodeJS.WriteStream, env: Environment): Paint {
  const isForced = env.FORCE_COLOR !== undefined && env.FORCE_COLOR !== '0';
  const isOn = !env.NO_COLOR && (isForced || (stream.isTTY && env.TERM !== 'dumb'));
  return (colour, text) => (isOn ? styleText(colour, text, { validateStream: false }) : text);
}

/** Charts, logs and the cluster supply much of what is printed, and none of it may steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\x00-\x08\x0b-\x1f\x7f-\x9f]/g,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

export function indent(text: string, padding: string): string {
  return text.replace(/^(?=.)/gm, padding);
}

export function columnWidths(rows: readonly (readonly string[])[]): number[] {
  return (rows[0] ?? []).map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0));
}

export function alignColumns(rows: readonly (readonly string[])[]): string {
  const widths = columnWidths(rows);
  return rows
    .map(
      (row) =>
        `${row
          .map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join('  ')
          .trimEnd()}\n`,
    )
    .join('');
}

export function formatWarning(message: string): string {
  return printable(`Warning: ${message}\n`);
}

export function printWarning(message: string): void {
  process.stderr.write(formatWarning(message));
}

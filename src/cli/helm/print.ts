import type { Environment } from '../../base/directories.ts';
import { stringifyJson } from '../../base/json.ts';
import { unicodeEscape } from '../../base/text.ts';
import { type Colour, columnWidths, type Paint, painterFor, printable } from '../output/style.ts';
import type { HelmFlags } from './flags.ts';

/** Text of a chart or of the cluster, made safe for a terminal. A Windows line end is harmless, and stays. */
export function shown(text: string): string {
  return text.split('\r\n').map(printable).join('\r\n');
}

export function painterOf({ color, colour }: HelmFlags, env: Environment): Paint {
  const when = color ?? colour ?? env.HELM_COLOR;
  if (when === 'never') return (_, text) => text;
  return painterFor(process.stdout, when === 'always' ? { ...env, FORCE_COLOR: '1' } : env);
}

export function statusColour(status: string): Colour {
  if (status === 'deployed') return 'green';
  if (status === 'failed') return 'red';
  return /^(pending|uninstalling)/.test(status) ? 'yellow' : 'dim';
}

/** Helm's layout: every cell padded, and a tab between cells. */
export function formatTable(
  rows: readonly (readonly string[])[],
  decorate: (padded: string, column: number) => string = (padded) => padded,
): string {
  const cells = rows.map((row) => row.map((cell) => printable(cell.replace(/[\t\n]/g, ' '))));
  const widths = columnWidths(cells);
  const lines = cells.map((row) =>
    row.map((cell, column) => decorate(cell.padEnd(widths[column] ?? 0), column)).join('\t'),
  );
  return `${lines.join('\n')}\n`;
}

/** As Go writes it, but that the control characters which Go lets through are escaped too. */
function formatJson(data: unknown): string {
  return `${stringifyJson(data).replace(/[<>&\u2028\u2029\x7f-\x9f]/g, unicodeEscape)}\n`;
}

export async function formatYaml(data: unknown): Promise<string> {
  const { writeYaml } = await import('../../go/yaml/write.ts');
  return writeYaml(JSON.parse(stringifyJson(data)));
}

/** `table` gives text that is safe for a terminal. */
export async function printResult(
  { output }: HelmFlags,
  data: unknown,
  table: () => string | Promise<string>,
): Promise<void> {
  process.stdout.write(output === 'json' ? formatJson(data) : await (output === 'yaml' ? formatYaml(data) : table()));
}

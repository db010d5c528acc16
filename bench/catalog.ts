import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { builtCommand } from '../scripts/conformance/corpus.ts';
import { startProcess, succeed } from '../test/support/process.ts';
import { counted, type Measured, seconds } from './support/figures.ts';
import { median } from './support/timing.ts';
import { secondsOf } from './support/workbench.ts';

const entries = 5000;

/** The whole process, with the index in the cache and a server that says it is unchanged. */
export async function benchCatalog(): Promise<Measured> {
  const entry = (_: unknown, index: number): string =>
    `  - name: package-${index}\n    latestVersion: v1.${index}.0+1\n    shortDescription: A ${index % 50 ? 'web server' : 'database'} for those who need one more\n`;
  const index = `packages:\n${Array.from({ length: entries }, entry).join('')}`;
  const server = createServer(({ headers }, response) =>
    headers['if-none-match'] ? response.writeHead(304).end() : response.writeHead(200, { etag: '"1"' }).end(index),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const home = mkdtempSync(join(tmpdir(), 'davit-bench-'));
  const args = [
    builtCommand,
    'search',
    'database',
    '--catalog',
    `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  ];
  const search = async (): Promise<void> => {
    const lines = (await succeed(startProcess(process.execPath, args, { env: { HOME: home } }).result))
      .trim()
      .split('\n');
    if (lines.length !== entries / 50 + 1) throw new Error(`the search gave ${lines.length} lines`);
  };
  try {
    const times: number[] = [];
    for (let run = 0; run < 12; run++) times.push(await secondsOf(search));
    const row = [
      `\`search\` over ${counted(entries)} entries`,
      seconds(times[0] as number),
      seconds(median(times.slice(1))),
    ];
    return { tables: [{ header: ['Work', 'First run', 'From the cache'], rows: [row] }] };
  } finally {
    server.close();
    rmSync(home, { recursive: true, force: true });
  }
}

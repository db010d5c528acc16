import { gzipSync } from 'node:zlib';
import { chartFromFiles } from '../../src/chart/load.ts';
import { printRendered } from '../../src/chart/print.ts';
import { renderChart } from '../../src/chart/render.ts';
import type { Chart, RenderOptions } from '../../src/chart/types.ts';
import { defaultChartYaml, type Files } from './helm-oracle.ts';

/** The chart that `helmTemplate` would write to disk for these files. */
export function chartOf(files: Files): Chart {
  const all = Object.entries({ 'Chart.yaml': defaultChartYaml, ...files });
  return chartFromFiles(all.map(([name, data]) => ({ name, data: Buffer.from(data) })));
}

/** What `davit template` prints for these files. */
export function printedFor(files: Files, options: RenderOptions = {}): string {
  return printRendered(renderChart(chartOf(files), options));
}

export function chartYaml(name: string, fields: object = {}): string {
  return JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0', ...fields });
}

export function under(folder: string, files: Files): Files {
  return Object.fromEntries(Object.entries(files).map(([name, data]) => [`${folder}/${name}`, data]));
}

/** A gzipped tar with exactly these entries, however wrong they are. `type` is tar's type flag. */
export function archiveOf(entries: { name: string; data?: string | Buffer; type?: string; link?: string }[]): Buffer {
  const blocks = entries.flatMap(({ name, data = '', type = '0', link = '' }) => {
    const content = Buffer.from(data);
    const header = Buffer.alloc(512);
    header.write(name, 0, 100);
    header.write(content.length.toString(8).padStart(11, '0'), 124);
    header.write(`        ${type}${link}`, 148);
    const checksum = header.reduce((sum, byte) => sum + byte, 0);
    header.write(`${checksum.toString(8).padStart(6, '0')}\0`, 148);
    return [header, content, Buffer.alloc(-content.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]), { level: 1 });
}

/** The seed and size of a generated test. `DAVIT_SEED=7 DAVIT_FUZZ_SCALE=20` gives a longer run on other inputs. */
export function seeded(numRuns: number): { seed: number; numRuns: number } {
  return { seed: Number(process.env.DAVIT_SEED ?? 1), numRuns: numRuns * Number(process.env.DAVIT_FUZZ_SCALE ?? 1) };
}

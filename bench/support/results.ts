import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { Measured } from './figures.ts';

interface SuiteResult extends Measured {
  machine: string;
  /** How long the suite ran. */
  seconds: number;
}

/** By the name of the suite. */
export type Results = Record<string, SuiteResult>;

export const publishedResults = fileURLToPath(new URL('../results.json', import.meta.url));

export function describeMachine(): string {
  const memory = Math.round(totalmem() / 2 ** 30);
  return `${cpus().length} cores (${cpus()[0]?.model.trim()}), ${memory} GiB, Node ${process.versions.node}`;
}

export function readResults(file: string): Results {
  return JSON.parse(readFileSync(file, 'utf8'));
}

/** Replaces one suite's result and keeps the others. */
export function mergeResult(file: string, suite: string, result: SuiteResult): void {
  const results = { ...(existsSync(file) ? readResults(file) : {}), [suite]: result };
  const rounded = (_: string, value: unknown): unknown =>
    typeof value === 'number' ? Number(value.toPrecision(5)) : value;
  writeFileSync(file, `${JSON.stringify(results, rounded, 2)}\n`);
}

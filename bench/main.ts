import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { markdownOf } from './report/tables.ts';
import { type Suite, suites } from './suites.ts';
import type { SuiteOptions } from './support/figures.ts';
import { describeMachine, mergeResult, publishedResults } from './support/results.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { corpus: { type: 'string' }, results: { type: 'string' }, quick: { type: 'boolean' } },
});

const names = positionals.length > 0 ? positionals : Object.keys(suites);
if (names.some((name) => !Object.hasOwn(suites, name))) {
  console.error('Usage: npm run bench -- [--corpus FOLDER] [--results FILE] [--quick] [SUITE...]');
  console.error(`Suites: ${Object.keys(suites).join(' ')}`);
  process.exit(1);
}

const options: SuiteOptions = {
  corpus() {
    if (values.corpus === undefined) throw new Error('it needs --corpus FOLDER, a folder of charts with a cases.json');
    return resolve(values.corpus);
  },
  sized: (count) => (values.quick ? Math.ceil(count / 10) : count),
  repeats: (count) => (values.quick ? 1 : count),
};
// A quick run shows that the suites work, and its figures must not be published by accident.
const resultsFile = values.results ?? (values.quick ? undefined : publishedResults);
const machine = describeMachine();

console.log(machine);
for (const name of names) {
  console.log(`\n## ${name}\n`);
  const start = performance.now();
  try {
    const measured = await (suites[name] as Suite)(options);
    const seconds = Math.round((performance.now() - start) / 1000);
    console.log(`${markdownOf(measured)}\n\nThe suite took ${seconds} s.`);
    if (resultsFile) mergeResult(resultsFile, name, { machine, seconds, ...measured });
  } catch (error) {
    console.error(`The suite ${name} failed:`, error);
    process.exitCode = 1;
  }
}

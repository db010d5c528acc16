import { readFileSync, writeFileSync } from 'node:fs';
import { suites } from '../suites.ts';
import { publishedResults, readResults } from '../support/results.ts';
import { speedUpChart } from './chart.ts';
import { fillPage, targetsOf } from './page.ts';

const page = new URL('../../docs/performance.md', import.meta.url);
const results = readResults(process.argv[2] ?? publishedResults);
const targets = targetsOf(results, Object.keys(suites));

writeFileSync(page, fillPage(readFileSync(page, 'utf8'), results, targets));
writeFileSync(new URL('performance.svg', page), speedUpChart(targets));

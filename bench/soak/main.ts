import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { describeMachine } from '../support/results.ts';
import { Soak } from './run.ts';
import { withSite } from './site.ts';

const checks = [
  'ready',
  'objects',
  'logins',
  'records',
  'finalizers',
  'orphans',
  'data',
  'writes',
  'memory',
  'process',
];

const { values } = parseArgs({
  options: {
    minutes: { type: 'string', default: '15' },
    seed: { type: 'string', default: '1' },
    pause: { type: 'string', default: '500' },
    sabotage: { type: 'boolean', default: false },
    keep: { type: 'boolean', default: false },
  },
});
const [minutes, pauseMs] = [Number(values.minutes), Number(values.pause)];
if (![minutes, pauseMs].every((number) => Number.isFinite(number) && number > 0)) {
  console.error('Usage: npm run soak -- [--minutes 15] [--seed 1] [--pause MILLISECONDS] [--sabotage] [--keep]');
  process.exit(1);
}

// The sandbox outlives this process unless it is stopped.
const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupted.abort());

const folder = mkdtempSync(join(tmpdir(), 'davit-soak-'));
console.log(`${describeMachine()}\n${minutes} minutes with the seed ${values.seed}. The logs are in ${folder}`);
const options = { minutes, pauseMs, seed: values.seed, isSabotaged: values.sabotage, signal: interrupted.signal };
const { faults, figures } = await withSite(folder, (site) => new Soak(site, options).run()).catch((error: unknown) => {
  console.error(interrupted.signal.aborted ? 'interrupted' : error);
  process.exit(1);
});

console.log(figures.join('\n'));
for (const check of checks) {
  const found = faults.get(check);
  console.log(`${check}: ${found ? (found.size > 0 ? 'FAILED' : 'passed') : 'not reached'}`);
  for (const fault of [...(found ?? [])].slice(0, 20)) console.log(`  ${fault}`);
}
// Under sabotage, each check has to fail.
const isAsHoped = checks.every((check) => faults.has(check) && Boolean(faults.get(check)?.size) === values.sabotage);
if (!isAsHoped) process.exitCode = 1;
else if (!values.keep) rmSync(folder, { recursive: true });

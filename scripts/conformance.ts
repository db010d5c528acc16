import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DavitError, describeError } from '../src/base/error.ts';
import { mapLimited } from '../src/base/limit.ts';
import { loadLocalChart } from '../src/source/local.ts';
import { inTemporaryFolder, type Outcome, runIsolated, writeFiles } from '../test/support/helm-oracle.ts';
import { toolPath } from '../test/support/tools.ts';
import { firstDifference } from './conformance/compare.ts';
import { builtCommand, type Case, readCorpus, templateWords } from './conformance/corpus.ts';
import { withParentNullsApplied } from './conformance/parent-nulls.ts';

/** A small Go map often repeats one order, so a line may seem steady for many runs. */
const MAX_HELM_RUNS = 40;

const firstLines = (text: string): string => text.trim().split('\n').slice(0, 6).join('\n  ');

/** Undefined if the programs agree. */
async function disagreement(testCase: Case, davit: Outcome, home: string): Promise<string | undefined> {
  const runHelm = async (): Promise<Outcome> =>
    runIsolated(await toolPath('helm'), templateWords(testCase), home, 'latin1');
  const helm = await runHelm();
  if (testCase.expect === 'error') {
    if (helm.error === undefined) return 'Helm rendered a case that should fail';
    if (davit.error === undefined) return `Davit rendered what Helm refuses:\n  ${firstLines(helm.error)}`;
    return /^Error: /m.test(davit.error) ? undefined : `Davit crashed:\n  ${firstLines(davit.error)}`;
  }
  if (helm.error !== undefined) return `Helm failed:\n  ${firstLines(helm.error)}`;
  if (davit.error !== undefined) return `Davit failed:\n  ${firstLines(davit.error)}`;

  const runs = [helm.output];
  for (;;) {
    const difference = firstDifference(runs, davit.output);
    if (!difference || testCase.expect === 'same' || runs.length === MAX_HELM_RUNS) return difference;
    // Two seconds apart at the least, so that a line with the time in it is seen to move.
    if (runs.length === 3) await sleep(2000);
    const again = await runHelm();
    if (again.error !== undefined) return `Helm failed:\n  ${firstLines(again.error)}`;
    runs.push(again.output);
  }
}

async function judge(testCase: Case, home: string): Promise<'agrees' | 'deliberate' | 'differs'> {
  const davit = await runIsolated(process.execPath, [builtCommand, ...templateWords(testCase)], home, 'latin1');
  const difference = await disagreement(testCase, davit, home);
  if (!difference) return 'agrees';

  const rewritten = await loadLocalChart(testCase.chart).then(withParentNullsApplied, () => undefined);
  if (rewritten?.changed) {
    const remaining = await inTemporaryFolder(async (folder) => {
      await writeFiles(join(folder, 'chart'), rewritten.files);
      return disagreement({ ...testCase, chart: join(folder, 'chart') }, davit, home);
    });
    if (!remaining) {
      console.log(`NOTE ${testCase.label}: agrees once the defaults that a parent sets to null are taken out for Helm`);
      return 'deliberate';
    }
  }
  console.log(`FAIL ${testCase.label}: ${difference}`);
  return 'differs';
}

async function main([folder, ...rest]: string[]): Promise<void> {
  if (!folder || rest.length > 0) throw new DavitError('usage', 'usage: npm run conformance -- FOLDER');
  // npm runs a script from the package's root, wherever the user stands.
  const cases = readCorpus(resolve(process.env.INIT_CWD ?? '', folder));
  const verdicts = await inTemporaryFolder((home) =>
    mapLimited(cases, availableParallelism(), (testCase) => judge(testCase, home)),
  );
  const count = (wanted: string): number => verdicts.filter((verdict) => verdict === wanted).length;
  const deliberate = count('deliberate') ? `, ${count('deliberate')} of them but for a parent chart's nulls` : '';
  console.log(`${cases.length - count('differs')} of ${cases.length} cases agree with Helm${deliberate}`);
  if (count('differs') > 0) process.exitCode = 1;
}

main(process.argv.slice(2)).catch((error) => {
  console.error(describeError(error));
  process.exitCode = 1;
});

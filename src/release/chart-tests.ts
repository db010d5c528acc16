import { randomUUID } from 'node:crypto';
import { DavitError } from '../base/error.ts';
import type { KubeObject } from '../kube/types.ts';
import { secretsOf } from './inspect/masking.ts';
import { logsOf } from './readiness/evidence.ts';
import { isUnderWay, type StoredHook } from './records/record.ts';
import { isRace, type StoredRevision } from './records/store.ts';
import { planHooks, runHooks } from './rollout/hooks.ts';
import { contend, notFound, readStanding } from './rollout/standing.ts';
import type { Run } from './run.ts';
import type { Session } from './session.ts';
import { type ReleaseRef, type RunOptions, releaseKey } from './types.ts';

const saveAttempts = 5;

interface TestOptions extends Pick<RunOptions, 'signal' | 'onProgress' | 'timeoutMs'> {
  /** The names of the tests to run. Default: all. */
  only?: readonly string[];
  except?: readonly string[];
  /** Read each test's logs, before its delete policy removes the pod. */
  logs?: boolean;
}

export interface TestResult extends ReleaseRef {
  revision: number;
  /** In the order they run. Those after a failure are `NotRun`. */
  tests: { name: string; kind: string; phase: 'Succeeded' | 'Failed' | 'NotRun' }[];
  /** With secret values masked. */
  logs: { pod: string; container: string; text: string }[];
  /** Why the tests did not pass. */
  failure?: DavitError;
}

/** Tests hold no lock, so their results go into the record as it is by now, and yield to a run that is at work on it. */
async function saveResults(run: Run, tested: StoredRevision, results: ReadonlyMap<number, StoredHook>): Promise<void> {
  const { records } = run.session;
  for (let attempt = 1; attempt <= saveAttempts; attempt++) {
    try {
      const now = await records.load(tested, run.call);
      if (now.uid !== tested.uid || isUnderWay(now.status)) break;
      const hooks = now.record.hooks?.map((hook, index) => {
        const result = results.get(index);
        // Helm's own test command reorders the hooks.
        return result?.manifest === hook.manifest && result.last_run.phase
          ? { ...hook, last_run: result.last_run }
          : hook;
      });
      await records.update(now, { record: { ...now.record, hooks } }, run.call);
      return;
    } catch (error) {
      if (!isRace(error)) throw error;
    }
  }
  run.warn(`the results were not recorded, because another run changed revision ${tested.version}`);
}

/** Copies of the wanted tests with no result yet, by their place among the record's hooks. */
function selectTests(run: Run, hooks: readonly StoredHook[], { only, except }: TestOptions): Map<number, StoredHook> {
  const tests = [...hooks.entries()].filter(([, { events }]) => events?.includes('test'));
  for (const name of only ?? [])
    if (!tests.some(([, test]) => test.name === name)) run.warn(`the chart has no test named ${name}`);
  const wanted = tests.filter(([, { name }]) => (!only?.length || only.includes(name)) && !except?.includes(name));
  return new Map(wanted.map(([index, test]) => [index, { ...test, last_run: { phase: '' } }]));
}

/**
 * Runs the test hooks of the newest revision, until one fails, and stores the results in its record.
 * A failed test does not reject: it is the result's `failure`.
 */
export function testRelease(session: Session, release: ReleaseRef, options: TestOptions = {}): Promise<TestResult> {
  const { signal, onProgress, timeoutMs } = options;
  return contend(session, release, { signal, onProgress, timeoutMs }, async (run) => {
    const [{ head, isInstalled }, discovery] = await Promise.all([
      readStanding(run, 'wait'),
      run.kube.discover(run.call),
    ]);
    if (!head) throw notFound(release);
    if (!isInstalled)
      throw new DavitError(
        'release-not-found',
        `the release ${releaseKey(release)} is ${head.status}, so it has no tests to run`,
      );
    await secretsOf([head], run.kube, run.secrets);
    const selected = selectTests(run, head.record.hooks ?? [], options);
    const planned = planHooks({ ...head.record, hooks: [...selected.values()] }, 'test', {
      run,
      discovery,
      isStored: true,
    });
    const logs: TestResult['logs'] = [];
    const onEnded = async (object: KubeObject): Promise<void> => {
      if (!options.logs) return;
      logs.push(...(await logsOf(run, object)));
    };
    let failure: DavitError | undefined;
    try {
      // A test run is never resumed, so one write at its end is enough.
      await runHooks(run, planned, { attempt: randomUUID(), save: async () => {}, onEnded });
    } catch (error) {
      run.signal.throwIfAborted();
      failure = run.masked(error);
    }
    if (planned.length > 0) await saveResults(run, head, selected);
    const tests = planned.map(({ hook: { name, kind, last_run: result } }) => ({
      name,
      kind,
      phase: result.phase === 'Succeeded' || result.phase === 'Failed' ? result.phase : ('NotRun' as const),
    }));
    return { ...run.release, revision: head.version, tests, logs, failure };
  });
}

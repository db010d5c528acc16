import { isLapse } from '../../graph/converge.ts';
import type { Session } from '../../release/session.ts';
import type { ReleaseResult } from '../../release/types.ts';
import type { ExpansionOptions, Report } from '../expansion.ts';
import { SecretRace } from '../locked-secret.ts';
import { accessNotes } from './access/notes.ts';
import { noteUse } from './attempt.ts';
import { findPlatform, serversOf } from './platform.ts';
import { type AppRequest, AppRun } from './run.ts';
import { statusOf } from './status.ts';

const mostRaces = 10;
const mostLapses = 3;

function describeState({ record, notes, ref }: AppRun): string {
  const { current, state } = record;
  const entrances =
    current && state === 'running' ? accessNotes(current.access, `${ref.name} -n ${ref.namespace}`) : [];
  return [state, ...entrances, ...notes].join('\n').replaceAll('\n', '\n  ');
}

/** Runs `work` with the App's record, once no other run is at it, and writes what has become of the App. */
export async function operate(
  session: Session,
  request: AppRequest,
  options: ExpansionOptions,
  work: (app: AppRun) => Promise<void>,
): Promise<Report<ReleaseResult>> {
  for (let attempt = 1; ; attempt++) {
    const app = await AppRun.open(session, request, options, 'wait');
    const { record } = app;
    const report = (): Report<ReleaseResult> => ({
      releases: [...app.outcomes.values()],
      status: { ...statusOf(record), message: describeState(app) },
      idle: record.stop && record.current && { reason: 'Stopped', message: 'it is stopped, as its spec asks' },
    });
    try {
      const platform = await findPlatform(request.spec.platform, request.references);
      if (platform) record.platform = serversOf(platform);
      await noteUse(app);
      await work(app);
      await app.finish();
      return report();
    } catch (error) {
      if (app.hasLostLock && app.signal.reason instanceof SecretRace && attempt < mostRaces) continue;
      const failure = app.failureOf(error);
      const goesOn = isLapse(failure) && attempt < mostLapses && !options.signal?.aborted && (await app.isLastHolder());
      if (!app.isUntouched) {
        if (!options.signal?.aborted) record.message = failure.message;
        await app
          .finish()
          .catch((problem: unknown) => app.warn(`its record could not be written: ${app.failureOf(problem).message}`));
      }
      // As after a kill, the record tells the next run where to go on.
      if (goesOn) continue;
      return { ...report(), failure };
    } finally {
      app.close();
    }
  }
}

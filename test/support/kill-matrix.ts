import { expect } from 'vitest';
import { createLimiter } from '../../src/base/limit.ts';
import { davit, eventually } from './cluster.ts';
import { type Flavour, killAt, type Operation, Trial, undisturbed } from './operations.ts';

interface Kill {
  door: 'declared' | 'helm';
  /** From 1. */
  write: number;
  afterLanding: boolean;
}

/** Starting is what costs processor time. The waits for the dead runs' locks all overlap. */
const inTurn = createLimiter(6);

/** Kills an operation at each of the chosen writes, and expects the same command to end as an undisturbed run does. */
export async function expectRecovery(
  operation: Operation,
  flavour: Flavour,
  killsAt: (write: number) => Omit<Kill, 'write'>[],
): Promise<void> {
  const { outcome, writes } = await inTurn(() => undisturbed(operation, flavour));
  const kills = Array.from({ length: writes }, (_, index) =>
    killsAt(index + 1).map((kill) => ({ ...kill, write: index + 1 })),
  );
  const recover = async (kill: Kill): Promise<void> => {
    const { trial, command } = await inTurn(async () => {
      const trial = await Trial.prepare(operation, flavour);
      const command = trial.command(kill.door);
      expect(await killAt(trial.proxy, command, (_, count) => count === kill.write, kill.afterLanding)).toBe(true);
      return { trial, command };
    });
    // After its last write the operation is over, and Helm's commands would begin another.
    const isOver = kill.write === writes && kill.afterLanding && command[1] !== '-f';
    const where = JSON.stringify(kill);
    if (!isOver) expect(await davit(command, trial.proxy), where).toMatchObject({ code: 0 });
    await eventually(async () => expect(await trial.outcome(), where).toEqual(outcome), 5000);
    await trial.cleanUp();
  };
  expect(writes).toBeGreaterThan(3);
  await Promise.all(kills.flat().map(recover));
}

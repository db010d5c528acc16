import { afterEach, expect, test, vi } from 'vitest';
import { Budget, checkTime, LIMITS, spend } from './budget.ts';

afterEach(() => {
  vi.restoreAllMocks();
});

test('a budget carries over between runs, and nothing is counted outside one', () => {
  const budget = new Budget();
  budget.run(() => spend(LIMITS.steps));
  spend(LIMITS.steps * 2);
  expect(() => budget.run(() => spend(1))).toThrow('million steps');
});

test('time runs out only if the processor was busy, not when the machine merely stalls', () => {
  const wall = vi.spyOn(Date, 'now').mockReturnValue(0);
  const processor = vi.spyOn(process, 'cpuUsage').mockReturnValue({ user: 0, system: 0 });
  new Budget().run(() => {
    wall.mockReturnValue(60_000);
    checkTime();
    processor.mockReturnValue({ user: LIMITS.seconds * 1e6, system: 0 });
    expect(checkTime).toThrow('time limit');
  });
});

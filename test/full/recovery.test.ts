import { describe, expect, test, vi } from 'vitest';
import { davit } from '../support/cluster.ts';
import { expectRecovery } from '../support/kill-matrix.ts';
import { killAt, operations } from '../support/operations.ts';
import { configMap, hook, job, newRelease, openProxy } from '../support/releases.ts';

vi.setConfig({ maxConcurrency: 10 });

// The cluster is the same after one write as before the next, so each state is met through both kinds of command.
const bothWays = () => [
  { door: 'declared', afterLanding: false },
  { door: 'helm', afterLanding: true },
];

describe.concurrent('killed before and after each write, the same command completes', () => {
  test.for(operations)('%s, with hooks and a Job to recreate', (operation) =>
    expectRecovery(operation, 'hooked', bothWays),
  );
  test.for(operations)('%s, with a split record', (operation) =>
    expectRecovery(operation, 'split', (write) => [{ door: write % 2 ? 'helm' : 'declared', afterLanding: true }]),
  );

  test('an upgrade that fails, and its rollback', async () => {
    const version = (name) => [configMap('settings', { name }), configMap(name)];
    const recover = async (write) => {
      const release = await newRelease();
      await release.deploy(version('good'));
      const check = hook(job('check', { script: { 'exit-code': '1' } }), 'post-upgrade');
      const command = ['apply', '-f', release.declare([...version('bad'), check])];
      const wasKilled = await killAt(await openProxy(), command, (_, count) => count === write, true);
      expect((await davit(command)).stderr, `write ${write}`).toContain('was rolled back');
      const [settings, good, bad] = await Promise.all(
        ['settings', 'good', 'bad'].map((name) => release.live(configMap(name))),
      );
      expect([settings.data.name, good?.kind, bad]).toEqual(['good', 'ConfigMap', undefined]);
      expect((await release.history()).join()).toMatch(/^(\d+ (superseded|failed),)+\d+ deployed$/);
      return wasKilled;
    };
    const killed = await Promise.all(Array.from({ length: 13 }, (_, index) => recover(index + 1)));
    expect(killed.indexOf(false)).toBe(12);
  });
});

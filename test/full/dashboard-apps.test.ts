import { expect, test } from 'vitest';
import { AppTrial, trialChart } from '../support/app-trials.ts';
import { under } from '../support/chart-builder.ts';
import { davit, succeed, writeFolder } from '../support/cluster.ts';
import { DashboardClient } from '../support/dashboard.ts';

test('an app is installed from its form, shows its entrance, and is changed, rolled back and uninstalled', async () => {
  const trial = new AppTrial();
  const { home: namespace, owner } = trial;
  const envs = [{ envName: 'GREETING', type: 'password', required: true, editable: true }];
  const folder = writeFolder(under('notes', trialChart({ envs })));
  const [ui] = await Promise.all([
    DashboardClient.start(['--catalog', folder]),
    succeed(davit(['apply', ...trial.file()])),
  ]);
  await ui.shows(`Platform/${namespace}/default`, { via: 'command' });
  const catalog = (await ui.call('GET /api/catalogs', {})).catalogs[0]?.id ?? '';
  expect(await ui.call('GET /api/catalogs/entry', { catalog, name: 'notes' })).toMatchObject({
    needsOwner: true,
    settings: [{ name: 'GREETING', isSecret: true }],
  });
  const install = { action: 'install', catalog, entry: 'notes', namespace, owner } as const;
  await expect(ui.plan({ ...install, settings: {} })).rejects.toMatchObject({ fields: { GREETING: 'is required' } });
  for (const GREETING of ['first-whisper', 'second-whisper']) {
    await ui.run(await ui.plan({ ...install, settings: { GREETING } }));
    expect(await trial.running()).toBe(`web:1.0.0 ${GREETING}`);
  }
  const id = `App/${namespace}/notes`;
  const entrances = [{ name: 'web', level: 'public', url: expect.stringContaining(`${owner}.example.test`) }];
  const target = await ui.shows(id, {
    health: 'healthy',
    status: 'Running',
    owner,
    entrances,
    actions: ['rollback', 'uninstall'],
  });
  await ui.call('GET /api/release/diff', { namespace: trial.namespace, name: 'notes', from: 1, to: 2 });
  await ui.run(await ui.plan({ action: 'rollback', target }));
  expect(await trial.running()).toBe('web:1.0.0 first-whisper');
  await ui.run(await ui.plan({ action: 'uninstall', target }));
  await ui.drops(id);
  expect([await trial.get('Deployment'), await trial.hasNamespace()]).toEqual([undefined, true]);
  expect(ui.received).not.toContain('whisper');
});

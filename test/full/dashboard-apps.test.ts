import { expect, test } from 'vitest';
import { AppTrial, misbehaving, trialChart } from '../support/app-trials.ts';
import { under } from '../support/chart-builder.ts';
import { davit, succeed, writeFolder } from '../support/cluster.ts';
import { DashboardClient } from '../support/dashboard.ts';

test('an app is installed from its form, shows its entrance, and is changed, rolled back, stopped, started and uninstalled', async () => {
  const trial = new AppTrial();
  const { home: namespace, owner } = trial;
  const envs = [{ envName: 'GREETING', type: 'password', required: true, editable: true }];
  const oidc = { enabled: true, entranceName: 'web', redirectUri: '/callback' };
  const folder = writeFolder(under('notes', trialChart({ envs, options: { oidc } })));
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
    actions: ['stop', 'rollback', 'uninstall'],
  });
  await ui.call('GET /api/release/diff', { namespace: trial.namespace, name: 'notes', from: 1, to: 2 });
  const { secrets, current } = await trial.record();
  for (const { name, namespace } of current.releases)
    expect((await ui.call('GET /api/release/revision', { name, namespace, revision: 1 })).manifest).toContain('***');
  await ui.run(await ui.plan({ action: 'rollback', target }));
  expect(await trial.running()).toBe('web:1.0.0 first-whisper');
  for (const [action, before, after, status] of [
    ['stop', 1, 0, 'Stopped'],
    ['start', 0, 1, 'Running'],
  ] as const) {
    const plan = await ui.plan({ action, target });
    expect(plan.releases.flatMap(({ objects }) => objects)).toMatchObject([
      { ref: { kind: 'Deployment' }, fields: [{ path: 'spec.replicas', before, after }] },
    ]);
    expect(await trial.replicas()).toBe(before);
    await ui.run(plan);
    expect(await trial.replicas()).toBe(after);
    await ui.shows(id, { status });
  }

  const values = JSON.stringify({ image: 'web:stuck', ...misbehaving('never-ready') });
  const stuck = await ui.start(await ui.plan({ ...install, settings: {}, values }));
  await trial.reaches('web:stuck');
  await ui.shows(id, { actions: ['cancel', 'uninstall'] });
  await ui.run(await ui.plan({ action: 'cancel', target }));
  expect((await ui.ended(stuck)).problem?.message).toContain('cancelled');
  expect(await trial.running()).toBe('web:1.0.0 first-whisper');
  await ui.run(await ui.plan({ action: 'uninstall', target }));
  await ui.drops(id);
  expect([await trial.get('Deployment'), await trial.hasNamespace()]).toEqual([undefined, true]);
  for (const text of ['whisper', secrets['oidc.secret'].slice(0, 20)]) expect(ui.received).not.toContain(text);
});

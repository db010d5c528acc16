import { expect, test } from 'vitest';
import { rollbackRelease } from '../../src/release/rollback.ts';
import { uninstallRelease } from '../../src/release/uninstall.ts';
import { helm, succeed, writeFolder } from '../support/cluster.ts';
import { chartFiles, configMap, hook, newRelease, openProxy, openSession } from '../support/releases.ts';

const events = ['install', 'upgrade', 'rollback', 'delete'].flatMap((name) => [`pre-${name}`, `post-${name}`]);

/** The writes to ConfigMaps that had an effect, in order. */
function trail(proxy) {
  const writes = proxy.writes().filter(({ path, status }) => path.includes('/configmaps/') && status < 300);
  return writes.map(({ method, path }) => `${method === 'DELETE' ? '-' : '+'}${path.split('/').at(-1)}`);
}

test('hooks are created and deleted in the order that Helm does it', async () => {
  const templates = [
    configMap('body', { revision: '{{ .Release.Revision }}' }),
    ...events.map((event) => hook(configMap(event), event)),
    hook(configMap('b-light'), events.join(','), { weight: -5, policy: 'hook-succeeded' }),
    hook(configMap('a-heavy'), events.join(','), { weight: 10, policy: 'before-hook-creation,hook-succeeded' }),
    hook(configMap('z-middle'), events.join(','), { weight: 2 }),
    hook(configMap('never'), 'test'),
  ];
  const [ours, theirs] = await Promise.all([openProxy(), openProxy()]);
  const release = await newRelease(await openSession(ours.kubeconfig));
  const twin = await newRelease();
  await release.deploy(templates);
  await release.deploy(templates, { intent: 'upgrade' });
  await rollbackRelease(release.session, release);
  await uninstallRelease(release.session, release);

  const chart = writeFolder(chartFiles(templates));
  for (const args of [
    ['install', 'demo', chart],
    ['upgrade', 'demo', chart],
    ['rollback', 'demo'],
    ['uninstall', 'demo'],
  ])
    await succeed(helm([...args, '-n', twin.namespace], theirs));
  expect(trail(ours)).toEqual(trail(theirs));
  expect(trail(ours).slice(0, 4)).toEqual(['+b-light', '+pre-install', '+z-middle', '+a-heavy']);
});

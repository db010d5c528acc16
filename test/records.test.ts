import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { refOf } from '../src/kube/refs.ts';
import { recordRef } from '../src/release/records/secret.ts';
import { rollbackRelease } from '../src/release/rollback.ts';
import { uninstallRelease } from '../src/release/uninstall.ts';
import { helm, helm3, kube, succeed, writeFolder } from './support/cluster.ts';
import { chartFiles, configMap, hook, newRelease } from './support/releases.ts';

const files = { 'bulk.bin': randomBytes(1536 * 1024) };
const helms = [
  ['4', helm],
  ['3', helm3],
];

async function overflowOf(release) {
  return (await release.session.records.history(release)).overflow;
}

const overflowVersions = async (release) =>
  [...new Set((await overflowOf(release)).map(({ metadata }) => metadata.labels.version))].sort((a, b) => a - b);

describe.concurrent('a record over 1 MiB', () => {
  test('keeps its overflow for as long as its revision', async () => {
    const release = await newRelease();
    const deploy = (value) => release.deploy([configMap('a', { value })], { files, historyLimit: 2 });
    expect(await deploy('1')).toMatchObject({ warnings: [] });
    expect(await deploy('1')).toMatchObject({ action: 'none' });
    await deploy('2');
    await rollbackRelease(release.session, release, { historyLimit: 2 });
    expect(await overflowVersions(release)).toEqual(['2', '3']);
    const { record } = await release.session.records.load(release.revision(3), {});
    expect(record.chart.files).toEqual([{ name: 'bulk.bin', data: files['bulk.bin'].toString('base64') }]);
    await uninstallRelease(release.session, release);
    expect(await overflowOf(release)).toEqual([]);
  });

  test.for(helms)('whose files moved is taken over by Helm %s, and taken back', async ([, run]) => {
    const release = await newRelease();
    const inNamespace = (...args) => succeed(run([...args, '-n', release.namespace]));
    await release.deploy([configMap('a', { by: 'davit' }), configMap('b')], { files });
    expect(await inNamespace('get', 'manifest', 'demo')).toContain('"by":"davit"');
    await inNamespace('upgrade', 'demo', writeFolder(chartFiles([configMap('a', { by: 'helm' })])));
    expect(await release.live(configMap('b'))).toBeUndefined();
    await inNamespace('rollback', 'demo', '1');
    expect((await release.live(configMap('a'))).data.by).toBe('davit');

    // Helm's copy points to the first revision's overflow, which goes with that revision.
    await release.deploy([configMap('a', { by: 'again' })], { historyLimit: 2 });
    expect(await overflowOf(release)).toEqual([]);
    expect(await rollbackRelease(release.session, release)).toMatchObject({ revision: 5 });
  });

  test.for(helms)('whose manifest moved says so, and stops Helm %s before it harms anything', async ([, run]) => {
    const release = await newRelease();
    const large = ['a', 'b'].map((name) => configMap(name, { bulk: randomBytes(500 * 1024).toString('base64') }));
    const templates = [...large, hook(configMap('hook'), 'pre-delete')];
    expect((await release.deploy(templates)).warnings).toEqual([expect.stringContaining('Helm cannot take over')]);
    const inNamespace = (...args) => run([...args, '-n', release.namespace]);
    expect(await succeed(inNamespace('list', '-q'))).toBe('demo\n');
    for (const args of [
      ['upgrade', 'demo', writeFolder(chartFiles([configMap('c')]))],
      ['rollback', 'demo', '1'],
      ['uninstall', 'demo'],
    ])
      expect(await inNamespace(...args)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('ManifestTooLargeForHelm'),
      });
    for (const object of large) expect(await release.live(object)).toBeDefined();

    await uninstallRelease(release.session, release, { timeoutMs: 1000 });
    for (const object of large) expect(await release.live(object)).toBeUndefined();
    expect(await release.session.records.history(release)).toEqual({ revisions: [], overflow: [] });
  });

  test('whose manifest is lost is refused, with the names of the Secrets to restore', async () => {
    const release = await newRelease();
    await release.deploy([configMap('a')], { values: { bulk: randomBytes(900 * 1024).toString('base64') } });
    await kube.delete(refOf((await overflowOf(release))[0]));
    await expect(release.deploy([])).rejects.toMatchObject({
      code: 'corrupt-record',
      hint: expect.stringContaining('dev.davit.overflow.demo.'),
    });
    expect(await release.live(configMap('a'))).toBeDefined();
  });
});

describe.concurrent('the stored format', () => {
  // Clusters hold records like these for years. The file is never regenerated: a new format gets a file of its own.
  const frozen = JSON.parse(readFileSync(new URL('fixtures/stored-format-1.json', import.meta.url), 'utf8'));
  const templates = [configMap('settings', { colour: '{{ .Values.colour }}' })];

  async function restored() {
    const release = await newRelease();
    for (const { metadata, ...rest } of frozen)
      await kube.create({ ...rest, metadata: { ...metadata, namespace: release.namespace } });
    return release;
  }

  test('of the first version is read: its digest, its manager and its overflow', async () => {
    const release = await restored();
    const { state } = await release.session.records.load(release.revision(2), {});
    expect(state).toMatchObject({
      manager: { kind: 'Release', name: 'demo', via: 'command' },
      secretPaths: [['colour']],
    });
    expect(await release.deploy(templates, { values: { colour: 'blue' } })).toMatchObject({
      action: 'repair',
      revision: 2,
    });
    await rollbackRelease(release.session, release);
    expect((await release.live(templates[0])).data).toEqual({ colour: 'red' });
  });

  test('of a newer version is refused', async () => {
    const release = await restored();
    const annotations = { 'davit.dev/state': '{"format":2,"revision":2}' };
    await kube.patch(recordRef(release.revision(2)), 'merge', { metadata: { annotations } });
    await expect(release.deploy(templates)).rejects.toMatchObject({ code: 'newer-format' });
  });
});

test('reads a history beside those of names that no release can have', async () => {
  const release = await newRelease();
  await release.deploy([configMap('settings')]);
  const { records } = release.session;
  const names = [release.name, 'x'.repeat(64), 'a),b'];
  const histories = await Promise.all(names.map((name) => records.history({ name, namespace: release.namespace })));
  expect(histories.map(({ revisions }) => revisions.length)).toEqual([1, 0, 0]);
});

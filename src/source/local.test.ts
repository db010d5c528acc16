import { symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../test/support/chart-builder.ts';
import { defaultChartYaml, inTemporaryFolder, runIsolated, writeFiles } from '../../test/support/helm-oracle.ts';
import { toolPath } from '../../test/support/tools.ts';
import { loadLocalChart } from './local.ts';

const namesIn = ({ files }) => files.map(({ name }) => name);

function loadFolder(files, links = {}) {
  return inTemporaryFolder(async (folder) => {
    await writeFiles(folder, { 'chart-secrets/key': 'outside' });
    await writeFiles(join(folder, 'chart'), { 'Chart.yaml': defaultChartYaml, ...files });
    for (const [name, target] of Object.entries(links)) await symlink(target, join(folder, 'chart', name));
    return loadLocalChart(join(folder, 'chart'));
  });
}

test('a folder and the archive that Helm makes of it hold the same files', () =>
  inTemporaryFolder(async (folder) => {
    const long = `files/${'long-name-'.repeat(12)}/é.txt`;
    await writeFiles(join(folder, 'chart'), {
      'Chart.yaml': defaultChartYaml,
      [long]: '\ufeffx',
      'templates/.a.swp': '',
    });
    await runIsolated(await toolPath('helm'), ['package', 'chart'], folder);
    for (const path of ['chart', 'oracle-1.0.0.tgz']) {
      const { files, templates } = await loadLocalChart(join(folder, path));
      expect([...files, ...templates]).toEqual([{ name: long, data: Buffer.from('x') }]);
    }
  }));

test('follows a link that stays in the chart', async () => {
  const { files } = await loadFolder({ 'a/file': 'text' }, { b: 'a', c: 'a/file' });
  expect(files.map(({ name, data }) => `${name} ${data.toString()}`)).toEqual(['a/file text', 'b/file text', 'c text']);
});

test.each([
  [{ key: '../chart-secrets/key' }, /key is a link that leaves the chart/],
  [{ folder: '../chart-secrets' }, /folder is a link that leaves the chart/],
  [{ '.helmignore': '../chart-secrets/key' }, /.helmignore is a link that leaves the chart/],
  [{ loop: '.' }, /loop\/ links to a folder that holds it/],
  [{ broken: 'nothing' }, /no such file/],
])('refuses the link %j', async (links, message) => {
  await expect(loadFolder({}, links)).rejects.toThrow(message);
});

test('does not follow an ignored link', async () => {
  const chart = await loadFolder({ '.helmignore': 'result\r\n' }, { result: '../chart-secrets' });
  expect(namesIn(chart)).toEqual(['.helmignore']);
});

test('names the path that is not a chart, or not under the root', () =>
  inTemporaryFolder(async (folder) => {
    await writeFiles(folder, { 'root/readme': '', 'chart/Chart.yaml': defaultChartYaml });
    await symlink('../chart', join(folder, 'root/link'));
    await writeFile(join(folder, 'values.yaml'), 'a: 1');
    const load = (path, options) => loadLocalChart(join(folder, path), options);
    await expect(load('absent')).rejects.toThrow(/absent: no such chart/);
    await expect(load('root')).rejects.toThrow(/root: Chart.yaml is missing/);
    await expect(load('values.yaml')).rejects.toThrow(/values.yaml: not a chart archive/);
    await expect(load('root/link', { root: join(folder, 'root') })).rejects.toThrow(/lies outside/);
  }));

test('generated .helmignore files leave out what Helm leaves out', async () => {
  const names = ['a', 'a.txt', 'b.md', '.b', 'd/a', 'd/b.txt', 'd/d/a.txt', 'd/d/d', 'b/d/a', 'é', '[a]', 'd.txt/b'];
  const piece = fc.constantFrom('a', 'b', 'd', 'd/', '*', '?', '*.txt', '.', '[a-b]', '[^a-c]', '\\[a]', '/', '*/');
  const rule = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.tuple(fc.constantFrom('', '', '/', ' ', '#'), fc.array(piece, { minLength: 1, maxLength: 3 })),
    },
    fc.constantFrom(['![Cda]*'], ['!*.*'], ['!/[Cd]*'], ['!d/'], ['[a']),
  );
  for (const rules of fc.sample(fc.array(rule, { minLength: 2, maxLength: 4 }), seeded(12))) {
    const text = rules.map((parts) => parts.flat().join('')).join('\n');
    const files = { ...Object.fromEntries(names.map((name) => [name, ''])), '.helmignore': text };
    const helm = await inTemporaryFolder(async (folder) => {
      await writeFiles(join(folder, 'chart'), { 'Chart.yaml': defaultChartYaml, ...files });
      const { error } = await runIsolated(await toolPath('helm'), ['package', 'chart'], folder);
      return error ? 'refused' : namesIn(await loadLocalChart(join(folder, 'oracle-1.0.0.tgz')));
    });
    expect(await loadFolder(files).then(namesIn, () => 'refused'), text).toEqual(helm);
  }
});

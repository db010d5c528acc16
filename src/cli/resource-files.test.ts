import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readResourceFiles } from './resource-files.ts';

const release = (name, spec = {}) =>
  JSON.stringify({
    apiVersion: 'davit.dev/v1alpha1',
    kind: 'Release',
    metadata: { name },
    spec: { chart: { path: 'chart' }, ...spec },
  });

function folderWith(files) {
  const root = mkdtempSync(join(tmpdir(), 'davit-files-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

const summary = (resources) => resources.map(({ resource, directory }) => [resource.metadata.name, directory]);

test('a folder gives its resources by file name, and nothing of what lies beside them', async () => {
  const root = folderWith({
    'b.yml': release('b', { valuesFrom: [{ file: 'odd-values.yaml' }] }),
    'a.json': release('a'),
    'c.YAML': release('c'),
    'values.yaml': 'kind: DaemonSet\nreplicas: 2\n',
    'odd-values.yaml': 'apiVersion: v1\nkind: Pod\nmetadata: {name: x}\n',
    'empty.yaml': '',
    '.hidden.yaml': '{',
    'notes.txt': '{',
    'chart/templates/x.yaml': '{{ end }',
    'folder.yaml/d.yaml': release('d'),
  });
  expect(summary(await readResourceFiles([root]))).toEqual(['a', 'b', 'c'].map((name) => [name, root]));
});

test('each file has its own folder, and a file that is named twice counts once', async () => {
  const root = folderWith({ 'one/a.yaml': release('a'), 'two/b.txt': release('b') });
  const paths = ['two/b.txt', 'one', 'one/a.yaml'].map((path) => join(root, path));
  expect(summary(await readResourceFiles(paths))).toEqual([
    ['b', join(root, 'two')],
    ['a', join(root, 'one')],
  ]);
});

test('the faults of all files come together', async () => {
  const root = folderWith({
    'a.yaml': release('a', { timout: '1m' }),
    'b.yaml': 'a: [',
    'c.yaml': release('c'),
    'd.yaml': release('c'),
    'e.yaml': 'apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n',
  });
  const { faults } = await readResourceFiles([root]).catch((error) => error);
  expect(faults.map((fault) => fault.replaceAll(`${root}/`, ''))).toEqual([
    'a.yaml:1: spec.timout is not a field; did you mean timeout?',
    expect.stringMatching(/^b\.yaml:\d/),
    expect.stringMatching(/^e\.yaml:2: kind must be Release/),
    'd.yaml:1: Release c is already declared at c.yaml:1',
  ]);
});

test.each([
  ['values.yaml', 'has no apiVersion and kind'],
  ['.', 'holds no resources in its .yaml, .yml and .json files; subfolders are not searched'],
  ['missing.yaml', 'missing.yaml: there is no such file or folder'],
])('-f %s is refused', async (path, message) => {
  const root = folderWith({ 'values.yaml': 'a: 1\n', 'deeper/a.yaml': release('a') });
  await expect(readResourceFiles([join(root, path)])).rejects.toThrow(message);
});

test('paths in standard input start from the working folder', () => {
  const script = `
    const { readResourceFiles } = await import(${JSON.stringify(new URL('resource-files.ts', import.meta.url))});
    const [{ resource, origin, directory }] = await readResourceFiles(['-', '-']);
    console.log(resource.metadata.name, origin.file, origin.line, directory);`;
  const output = execFileSync(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', script], {
    input: `\n${release('a')}`,
    encoding: 'utf8',
  });
  expect(output).toBe(`a stdin 2 ${process.cwd()}\n`);
});

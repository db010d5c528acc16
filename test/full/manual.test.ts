// Follows each page of the manual as a reader would. The pages name their namespaces, so they get a sandbox of their own.
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startSandbox, stopSandbox } from '../../src/sandbox/sandbox.ts';
import { shellWord } from '../../src/sandbox/shell-word.ts';
import { davitPath, helm, home, succeed, writeFolder } from '../support/cluster.ts';
import { isRun, matchesShown, pages, root, stepsOf } from '../support/manual.ts';
import { commonScene, scenes } from '../support/manual-scenes.ts';
import { startProcess } from '../support/process.ts';
import { toolPath } from '../support/tools.ts';

const bin = writeFolder();
const directory = writeFolder();
const common = workingFolder();
const server = createServer((request, response) => {
  readFile(join(common, 'served', decodeURIComponent(request.url))).then(
    (content) => response.end(content),
    () => response.writeHead(404).end(),
  );
});
let kubeconfig;
let url;

/** As a clone looks to the manual's commands, with the library installed. */
function workingFolder() {
  const folder = writeFolder({ 'package.json': '{"type": "module"}' });
  cpSync(join(root, 'examples'), join(folder, 'examples'), { recursive: true });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/davit'));
  for (const name of ['@types', 'tsx'])
    symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
  return folder;
}

/** What a page starts with `&` ends with it. */
function bash(script, cwd) {
  const env = { PATH: `${bin}:${process.env.PATH}`, HOME: home, KUBECONFIG: kubeconfig };
  const prelude = "set -eo pipefail\ntrap 'jobs -p | xargs -r kill; wait' EXIT";
  return startProcess('bash', ['-c', `${prelude}\n${script}`], { cwd, env }).result;
}

beforeAll(async () => {
  const command = (...words) => `#!/bin/sh\nexec ${words.map(shellWord).join(' ')} "$@"\n`;
  writeFileSync(join(bin, 'davit'), command(process.execPath, davitPath), { mode: 0o755 });
  symlinkSync(join(root, 'node_modules/.bin/tsc'), join(bin, 'tsc'));
  for (const tool of ['helm', 'kubectl', 'flux']) symlinkSync(await toolPath(tool), join(bin, tool));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  url = `http://127.0.0.1:${server.address().port}`;
  ({ kubeconfig } = await startSandbox({ directory, davit: davitPath, env: process.env }));
  await succeed(bash(commonScene(url), common));
});

afterAll(async () => {
  server.close();
  await stopSandbox(directory);
});

const save = (name, text) => `printf %s ${shellWord(text)} > ${name}\n`;

function stepsIn(block) {
  const { place, marks, language, text } = block;
  if (marks.file) return [{ place, script: save(marks.file, text) }];
  if (!isRun(block)) return [];
  if (language !== 'ts') return stepsOf(block).map((step) => ({ ...step, place, fails: 'fails' in marks }));
  const check = 'tsc --noEmit --strict --skipLibCheck --module nodenext --types node example.ts';
  return [{ place, script: `${save('example.ts', text)}${check}\nnode --import tsx example.ts\n` }];
}

async function follow(steps, folder) {
  const logs = writeFolder();
  const lines = steps.map(({ script, fails }, index) => {
    const run = `{\n${script}} > ${logs}/${index} 2>&1`;
    return `echo ${index}\n${fails ? `if ${run}; then exit 1; fi` : run}`;
  });
  const { code, stdout } = await bash(lines.join('\n'), folder);
  const outputOf = (index) => readFileSync(join(logs, String(index)), 'utf8');
  const tell = (index) => `${steps[index].place}\n${steps[index].script}\n${outputOf(index)}`;
  expect(code, tell(Number(stdout.trim().split('\n').at(-1)))).toBe(0);
  for (const [index, { shown }] of steps.entries())
    if (shown !== undefined) expect(matchesShown(outputOf(index), shown), tell(index)).toBe(true);
}

describe.concurrent('the manual', () => {
  test.for(pages.filter(({ blocks }) => blocks.some(isRun)))('$path works as written', async ({ path, blocks }) => {
    const [folder, scene] = [workingFolder(), scenes(url)[path]];
    if (scene) await succeed(bash(scene.script.join('\n'), folder));
    await follow(blocks.flatMap(stepsIn), folder);
    if (!scene) return;
    const [name, namespace] = scene.release;
    const history = await succeed(helm(['history', name, '-n', namespace, '-o', 'json'], { kubeconfig }));
    expect(JSON.parse(history)).toMatchObject([{ revision: 1, status: 'deployed' }]);
  });

  test('every file of resources in examples/ renders', async () => {
    const files = ['shop/releases.yaml', 'shop/stack.yaml', 'notes/app.yaml'];
    for (const file of files)
      expect(await succeed(bash(`davit render -f examples/${file}`, common))).toContain('kind: Deployment');
  });
});

import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { sha256 } from '../../source/digest.ts';
import { resolveProgram } from './resolve.ts';

let root;
let server;
let served;
let requests;
let env;

const origin = () => `http://127.0.0.1:${server.address().port}`;

function writeScript(folder, name, body) {
  mkdirSync(join(root, folder), { recursive: true });
  const file = join(root, folder, name);
  writeFileSync(file, `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
  return file;
}

function resolve(changes = {}) {
  const release = () => ({ url: `${origin()}/tool`, checksumUrl: `${origin()}/sums` });
  return resolveProgram({ executable: 'tool', condaPackage: 'tool=2.0', release, ...changes }, { env });
}

beforeEach(async () => {
  root = mkdtempSync(join(tmpdir(), 'davit-programs-'));
  env = { PATH: `${root}/first:${root}/second`, DAVIT_CACHE_DIR: join(root, 'cache') };
  [served, requests] = [{}, []];
  server = createServer(({ url }, response) => {
    requests.push(url);
    response.writeHead(url in served ? 200 : 404).end(served[url]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
});

afterEach(() => {
  server.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

test('the first copy on PATH that has the right version is used', async () => {
  const old = writeScript('first', 'tool', 'echo 1.0');
  const right = writeScript('second', 'tool', 'echo 2.0');
  expect(await resolve()).toBe(old);
  expect(await resolve({ versionCheck: { args: [], expected: /^2\.0$/m } })).toBe(right);
});

describe.each(['micromamba', 'mamba', 'conda'])('with %s', (client) => {
  test('a package comes from conda-forge alone, once, and again if it was damaged', async () => {
    const install = `echo "$@" >> ${root}/calls; mkdir -p "$5/bin"; touch "$5/bin/tool"; chmod +x "$5/bin/tool"`;
    writeScript('first', client, install);
    const calls = () => readFileSync(join(root, 'calls'), 'utf8').trim().split('\n');
    const path = await resolve();
    expect(await resolve()).toBe(path);
    expect(calls()).toEqual([expect.stringMatching(/ --override-channels -c conda-forge tool=2\.0$/)]);
    rmSync(path);
    expect(await resolve()).toBe(path);
    expect([calls().length, statSync(path).isFile(), requests]).toEqual([2, true, []]);
  });
});

// The makers publish these programs for Linux only, so elsewhere the resolver has no such route.
describe.runIf(process.platform === 'linux')("the makers' release", () => {
  test('callers that race get one whole installation', async () => {
    served = { '/tool': 'program', '/sums': sha256('program') };
    const [path, ...others] = await Promise.all([resolve(), resolve(), resolve()]);
    expect(others).toEqual([path, path]);
    expect(readFileSync(path, 'utf8')).toBe('program');
    expect(statSync(path).mode & 0o111).toBe(0o111);
    expect(readdirSync(join(root, 'cache/programs'))).toHaveLength(1);
  });

  test('an archive is checked against its own line of the list', async () => {
    const script = writeScript('tool-2.0', 'tool', 'echo packed');
    const archive = create({ cwd: root, gzip: true, sync: true }, ['tool-2.0']).read();
    served = { '/tool.tgz': archive, '/sums': `${sha256('x')}  other.tgz\n${sha256(archive)}  tool.tgz\n` };
    const release = () => ({ url: `${origin()}/tool.tgz`, checksumUrl: `${origin()}/sums`, member: 'tool-2.0/tool' });
    expect(readFileSync(await resolve({ release }))).toEqual(readFileSync(script));
  });

  test.each([
    [{ '/tool': 'altered', '/sums': sha256('program') }, 'but its makers list'],
    [{ '/tool': 'program', '/sums': '<html>' }, 'has no checksum for tool'],
    [{ '/sums': sha256('program') }, '/tool answered 404'],
  ])('a failure names each source tried and leaves nothing behind (%#)', async (files, reason) => {
    served = files;
    writeScript('first', 'conda', 'echo "nothing provides tool" >&2; exit 1');
    const { message } = await resolve().catch((error) => error);
    expect(message).toContain('from conda-forge: nothing provides tool');
    expect(message).toContain(reason);
    expect(readdirSync(join(root, 'cache/programs'))).toEqual([]);
  });
});

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { chartOf } from '../../../test/support/chart-builder.ts';
import { runRenderJob } from '../../release/render/job.ts';
import { RenderPool } from './pool.ts';

const folder = mkdtempSync(join(tmpdir(), 'davit-'));
const workerFile = join(folder, 'worker.cjs');
const { signal } = new AbortController();

const jobOf = (text, files = {}) => ({
  chart: chartOf({ 'templates/a.yaml': `kind: ConfigMap\ndata: {a: ${text}}`, ...files }),
  options: { values: { count: 3n, size: 1_000_000 } },
  answers: new Map(),
});
const endless = (mark) =>
  jobOf(
    `{{ range until 9999 }}{{ range until 9999 }}{{ sha512sum "${mark}" | len | eq 0 | ternary 1 "" }}{{ end }}{{ end }}`,
  );

function poolWith(options) {
  const pool = new RenderPool({ workerFile, mostWorkers: 4, heapMb: 256, timeoutMs: 50_000, ...options });
  onTestFinished(() => pool.close());
  return pool;
}

beforeAll(async () => {
  const entryPoints = [join(import.meta.dirname, 'worker.ts')];
  await build({
    entryPoints,
    outfile: workerFile,
    bundle: true,
    platform: 'node',
    define: { 'import.meta.url': '__filename' },
  });
});
afterAll(() => rmSync(folder, { recursive: true }));

test('a worker gives what this thread gives, also for a chart that it dropped and got again', async () => {
  const render = poolWith().rendererFor('shop');
  const large = (mark) =>
    jobOf(`{{ .Values.count | typeOf }} {{ .Values.size }} {{ .Files.Get "1" | trunc 1 }}`, {
      1: mark.repeat(4_500_000),
      2: mark.repeat(4_500_000),
    });
  const [first, second] = [large('a'), large('b')];
  for (const job of [first, first, second, first]) expect(await render(job, signal)).toEqual(runRenderJob(job));
  await expect(render(jobOf('{{ fail "no" }}'), signal)).rejects.toMatchObject({
    name: 'DavitError',
    message: expect.stringContaining('a.yaml:2'),
  });
});

test("one tenant's endless charts hold up nobody else", async () => {
  const pool = poolWith();
  const slow = ['a', 'b', 'c', 'd'].map((mark) =>
    pool
      .rendererFor('noisy')(endless(mark), signal)
      .catch((error) => error),
  );
  const quick = pool.rendererFor('shop')(jobOf('1'), signal);
  expect(await Promise.race([...slow, quick])).toHaveProperty('rendered');
});

test('values too deep to send fail alone, even from the queue', async () => {
  const render = poolWith().rendererFor('shop');
  const job = jobOf('1');
  const values = Array.from({ length: 50_000 }).reduce((inner) => ({ inner }), {});
  const results = await Promise.allSettled(
    [job, { ...job, options: { values } }, job].map((one) => render(one, signal)),
  );
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
});

test('a render that overruns is killed', async () => {
  await expect(poolWith({ timeoutMs: 200 }).rendererFor('shop')(endless('a'), signal)).rejects.toThrow(
    'takes more than',
  );
});

test('a render that fills its heap fails alone', async () => {
  const render = poolWith({ heapMb: 40 }).rendererFor('shop');
  const greedy = jobOf('{{ $all := dict }}{{ range until 900000 }}{{ $_ := set $all (print .) (list . .) }}{{ end }}');
  await expect(render(greedy, signal)).rejects.toThrow('needs more than 40 MiB');
  expect(await render(jobOf('1'), signal)).toHaveProperty('rendered');
});

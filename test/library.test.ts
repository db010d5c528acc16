import { resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { apply, DavitError, loadChart, plan, RunError, remove, render } from '../src/index.ts';
import { helm, kube, kubeconfig, succeed, uniqueName, writeChart } from './support/cluster.ts';
import { startProcess } from './support/process.ts';

const root = resolve(import.meta.dirname, '..');
const configMap =
  'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {size: "{{ .Values.size }}"}\n';
const chart = writeChart({ 'templates/map.yaml': configMap, 'templates/NOTES.txt': 'Size {{ .Values.size }}' });
const releaseOf = (name, namespace, spec) => ({
  apiVersion: 'davit.dev/v1alpha1' as const,
  kind: 'Release' as const,
  metadata: { name, namespace },
  spec: { chart: { path: chart }, ...spec },
});

describe.concurrent('the library', () => {
  it('runs its example from the built package, whose declarations the example satisfies', async () => {
    const tool = (name, args) =>
      succeed(
        startProcess(`${root}/node_modules/.bin/${name}`, args, {
          cwd: root,
          env: { ...process.env, KUBECONFIG: kubeconfig },
        }).result,
      );
    const example = 'examples/library/deploy.ts';
    const [output] = await Promise.all([
      tool('tsx', [example, uniqueName('library')]),
      tool('tsc', [example, '--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', '--types', 'node']),
    ]);
    expect(output).toContain('greeting: "Ahoy"');
    expect(output).toContain('would create ConfigMap hello');
    expect(output).toContain('hello succeeded installed');
  });

  it('renders what Helm does, with a number as in a values file and a bigint as by --set', async () => {
    const loaded = await loadChart(chart);
    const bySet = await render(loaded, { name: 'web', values: { size: 1_000_000n, unset: undefined } });
    expect(bySet.manifest.trim()).toBe(
      (await succeed(helm(['template', 'web', chart, '--set', 'size=1000000']))).trim(),
    );
    expect((await render(loaded, { values: { size: 1_000_000 } })).notes).toBe('Size 1e+06');
  });

  it.each([
    [{ size: Number.NaN }, 'values.size must be'],
    [{ list: [new Map()] }, 'values.list[0] must be'],
    [{ call() {} }, 'values.call must be'],
    [[], 'values must be an object'],
  ])('refuses values that are not plain data: %o', async (values, message) => {
    await expect(render(await loadChart(chart), { values })).rejects.toThrow(message);
  });

  it('plans, applies and removes, with typed results', async () => {
    const namespace = uniqueName('library');
    const release = releaseOf('web', namespace, { values: { size: 1 } });
    expect((await plan(kube, release)).releases).toMatchObject([{ result: { action: 'install', revision: 1 } }]);
    expect((await apply(kube, [release])).releases).toMatchObject([{ result: { objects: [{ change: 'created' }] } }]);
    expect((await apply(kube, JSON.stringify(release))).releases).toMatchObject([{ result: { action: 'none' } }]);
    expect((await plan(kube, release, { remove: true })).releases).toMatchObject([
      { result: { objects: [{ action: 'delete' }] } },
    ]);
    await remove(kube, release);
    expect(await kube.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'web' })).toBeUndefined();
  });

  it('rejects when a release fails, and tells what became of each', async () => {
    const namespace = uniqueName('library');
    const broken = { chart: { path: writeChart({ 'templates/x.yaml': '{{ fail "no licence" }}' }) } };
    const resources = [
      releaseOf('good', namespace, {}),
      releaseOf('bad', namespace, broken),
      releaseOf('late', namespace, { dependsOn: ['bad'] }),
    ];
    const error = await apply(kube, resources).catch((error) => error);
    expect(error).toBeInstanceOf(RunError);
    expect(error.message).toContain('no licence');
    expect(error.result.releases.map(({ name, status }) => `${name} ${status}`)).toEqual([
      'good succeeded',
      'bad failed',
      'late skipped',
    ]);
  });

  it('refuses an invalid resource by field', async () => {
    const error = await apply(kube, releaseOf('web', 'default', { valeus: {} })).catch((error) => error);
    expect(error).toBeInstanceOf(DavitError);
    expect(error.message).toMatch(/valeus.*values/);
  });

  it("stops with the signal's reason", async () => {
    const stop = new AbortController();
    const reason = new Error('enough');
    const options = { signal: stop.signal, onProgress: () => stop.abort(reason) };
    await expect(apply(kube, releaseOf('web', uniqueName('library'), {}), options)).rejects.toBe(reason);
  });
});

// Renders a chart, then plans, deploys and removes it in the cluster that KUBECONFIG names:
//   npx tsx examples/library/deploy.ts [namespace]
import { fileURLToPath } from 'node:url';
import { apply, connect, loadChart, plan, type ResourceInput, remove, render } from 'davit';

const namespace = process.argv[2] ?? 'library-example';
const path = fileURLToPath(new URL('chart', import.meta.url));
const values = { greeting: 'Ahoy' };

const chart = await loadChart(path);
const { manifest } = await render(chart, { name: 'hello', namespace, values });
console.log(manifest);

const release: ResourceInput = {
  apiVersion: 'davit.dev/v1alpha1',
  kind: 'Release',
  metadata: { name: 'hello', namespace },
  spec: { chart: { path }, values },
};

const kube = await connect();
try {
  for (const outcome of (await plan(kube, release)).releases) {
    if (outcome.status !== 'succeeded') continue;
    for (const { action, ref } of outcome.result.objects) console.log(`would ${action} ${ref.kind} ${ref.name}`);
  }
  await apply(kube, release, {
    signal: AbortSignal.timeout(60_000),
    onProgress: ({ release, phase, message }) => console.log(`${release.name} ${phase} ${message}`),
  });
  await remove(kube, release);
} finally {
  kube.close();
}

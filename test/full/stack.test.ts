import { afterAll, expect, test } from 'vitest';
import { bookshop, bookshopOrder } from '../support/bookshop.ts';
import { davit, eventually, succeed, writeFolder } from '../support/cluster.ts';
import { imageNames } from '../support/node/images.ts';
import { startRealNode } from '../support/node/node.ts';
import { runTrials } from '../support/stack-trials.ts';
import { TestStack } from '../support/stacks.ts';

let node;
afterAll(() => node?.stop());

test.concurrent('many random Stacks that fail and are killed end all new or all old, in order', async () => {
  expect(await runTrials(24, 1)).toEqual([]);
});

test.concurrent("on a real node, a gate's container reads the page of an umbrella chart, and its failure restores every part", async () => {
  node = await startRealNode();
  const { kubeconfig } = node;
  const image = imageNames.busybox;
  const chart = { path: writeFolder(bookshop) };
  // The node has no DNS, so the Service is found by the variable that the kubelet sets.
  const read = 'until page=$(wget -qO- $REVIEWS_SERVICE_HOST); do sleep 1; done; echo "got $page"';
  const script =
    'echo "$2" | base64 -d | grep -q "kind: HelmRelease" && [ "$(echo "${10}" | base64 -d)" = \'{"stars":5}\' ]';
  const podTemplate = { spec: { containers: [{ name: 'gate', command: ['sh', '-c', script, 'executor'] }] } };
  const gates = [
    { name: 'page', timeout: '1m', job: { image, command: ['sh', '-c', `${read}; [ "$page" = "first reviews" ]`] } },
    { name: 'custom', executor: { image, data: { stars: 5 }, podTemplate } },
  ];
  const apply = (edition) => {
    const books = { name: 'books', chart, subcharts: bookshopOrder, gates, values: { global: { edition, image } } };
    return davit(['apply', '-f', new TestStack('default').file([books])], { kubeconfig });
  };
  await succeed(apply('first'));

  const { code, stderr } = await apply('second');
  expect(stderr).toContain('got second reviews');
  expect(code).toBe(1);
  for (const name of ['ratings', 'reviews', 'details', 'productpage']) {
    const { spec } = await node.kube.get({ apiVersion: 'v1', kind: 'Service', namespace: 'default', name });
    const address = `http://127.0.0.1:${await node.forward(spec.clusterIP, 80)}`;
    await eventually(async () =>
      expect(await (await fetch(address, { signal: AbortSignal.timeout(2000) })).text()).toMatch(/^first /),
    );
  }
});

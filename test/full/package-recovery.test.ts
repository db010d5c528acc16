import { expect, test } from 'vitest';
import { sharedDependency } from '../support/catalogs.ts';
import { davit, kube, startDavit, succeed } from '../support/cluster.ts';
import { openProxy } from '../support/releases.ts';

/** The ConfigMaps of the packages, and whether the dependency has a record. */
async function remains(namespace, base) {
  const { items } = await kube.list({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    namespace,
    labelSelector: 'app.kubernetes.io/managed-by',
  });
  const record = await kube.get({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace: 'davit-packages',
    name: `davit.package.${base}`,
  });
  return [items.length, record !== undefined];
}

/** Kills the command once this write of a package's record has landed. */
async function killAfter(write, args) {
  let seen = 0;
  const proxy = await openProxy(({ isWrite, path, body }) =>
    isWrite && `${path}${body}`.includes('davit.package.') && ++seen === write
      ? { do: 'hold', afterLanding: true, onHeld: () => run.child.kill('SIGKILL') }
      : undefined,
  );
  const run = startDavit(args, { kubeconfig: proxy.kubeconfig });
  expect((await run.result).code).toBeNull();
}

test.concurrent.each([1, 2, 3])(
  'killed after write %i of its records, add and remove finish when run again',
  async (write) => {
    const { namespace, base, path, n } = await sharedDependency();
    const add = ['add', 'old', '--catalog', path, ...n];
    await killAfter(write + 1, add);
    await succeed(davit(add));
    expect(await remains(namespace, base)).toEqual([2, true]);
    await killAfter(write, ['remove', 'old', ...n]);
    await succeed(davit(['remove', 'old', ...n]));
    expect(await remains(namespace, base)).toEqual([0, false]);
  },
);

test.concurrent('a new dependant calls off the killed removal of its dependency', async () => {
  const { namespace, base, path, n } = await sharedDependency();
  await succeed(davit(['add', 'old', '--catalog', path, ...n]));
  await killAfter(2, ['remove', 'old', ...n]);
  await succeed(davit(['add', 'any', '--catalog', path, ...n]));
  await succeed(davit(['remove', 'old', ...n]));
  expect(await remains(namespace, base)).toEqual([2, true]);
});

test.concurrent('runs side by side share one dependency, and the last to leave takes it along', async () => {
  const { namespace, base, path, n } = await sharedDependency();
  const all = (args) => Promise.all(['a', 'b', 'c'].map((name) => succeed(davit([...args(name), ...n]))));
  await all((name) => ['add', 'old', '--name', name, '--catalog', path]);
  expect(await remains(namespace, base)).toEqual([4, true]);
  await all((name) => ['remove', name]);
  expect(await remains(namespace, base)).toEqual([0, false]);
});

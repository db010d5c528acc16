import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { davit, eventually, startDavit, succeed, writeFolder } from '../support/cluster.ts';
import { imageNames } from '../support/node/images.ts';
import { startRealNode } from '../support/node/node.ts';

test("open forwards a loopback port to a package's pod on a real node", async () => {
  const node = await startRealNode();
  onTestFinished(() => node.stop());
  const folder = writeFolder();
  cpSync(resolve(import.meta.dirname, '../../examples/catalog'), folder, { recursive: true });
  const edit = (file, from, to) => {
    const path = `${folder}/guestbook/v1.0.0+1/${file}`;
    writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
  };
  // The node has no image but its own.
  edit('manifest.yaml', /busybox:\S+/, imageNames.busybox);
  edit('package.yaml', /components:.*?(?=manifests:)/s, '');
  const page = '0123456789'.repeat(10_000);
  const options = { kubeconfig: node.kubeconfig };
  await succeed(davit(['add', 'guestbook', '--catalog', folder, '--set', `greeting=${page}`], options));
  const open = startDavit(['open', 'guestbook', '--port', '0', '-o', 'json'], options);
  const [{ url }] = await eventually(() => JSON.parse(open.output.stdout || open.output.stderr));
  const get = async () =>
    (await (await fetch(url).catch(() => new Response(open.output.stderr))).text()).replace(page, 'the page');
  expect(await Promise.all([get(), get(), get()])).toEqual(['the page', 'the page', 'the page']);
  open.child.kill('SIGINT');
  expect((await open.result).code).toBe(0);
});

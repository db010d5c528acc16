import assert from 'node:assert/strict';
import { textAt } from '../src/base/json.ts';
import { mapLimited } from '../src/base/limit.ts';
import { learningRuns } from '../src/cli/code-caches.ts';
import { decodeRecord } from '../src/release/records/codec.ts';
import { recordRef } from '../src/release/records/secret.ts';
import { createNamespaces } from './support/contestants.ts';
import { counted, type Measured, type SuiteOptions } from './support/figures.ts';
import { recordSecret } from './support/floor.ts';
import { Samples } from './support/timing.ts';
import { secondsOf, type Workbench, withWorkbench } from './support/workbench.ts';

const revisions = 5;
const namespaces = Array.from({ length: 20 }, (_, index) => `team-${index}`);

/** Copies a record that Helm wrote, since the objects play no part in a listing. */
export async function seedRecords(bench: Workbench, count: number): Promise<void> {
  const { kube } = bench;
  await bench.tool('helm', ['install', 'model', await bench.starterChart(), '-n', 'default']);
  const secret = await kube.get(recordRef({ name: 'model', namespace: 'default', version: 1 }));
  const model = decodeRecord(textAt(secret, 'data', 'release'), 'model');
  await bench.tool('helm', ['uninstall', 'model', '-n', 'default']);
  await createNamespaces(bench, namespaces);
  const releases = Array.from({ length: count }, (_, index) => index);
  await mapLimited(releases, 16, async (index) => {
    const place = { name: `web-${index}`, namespace: namespaces[index % namespaces.length] as string };
    for (let version = 1; version <= revisions; version++) {
      const status = version === revisions ? 'deployed' : 'superseded';
      await kube.create(recordSecret({ ...model, ...place, version, info: { ...model.info, status } }));
    }
  });
}

export function benchList({ sized, repeats }: SuiteOptions): Promise<Measured> {
  const count = sized(1000);
  return withWorkbench(async (bench) => {
    await seedRecords(bench, count);
    const words = ['list', '-A', '--max', String(count)];
    const tools = { davit: () => bench.davit(words), helm: () => bench.tool('helm', words) };
    const listed = await tools.helm();
    assert.equal(listed.trim().split('\n').length, count + 1);
    for (let run = 0; run < repeats(learningRuns); run++) assert.equal(await tools.davit(), listed);
    const samples = new Samples();
    for (let round = 0; round < repeats(7); round++)
      for (const [name, list] of Object.entries(tools)) samples.add(name, await secondsOf(list));
    const work = `\`list -A\`, ${counted(count)} releases of ${revisions} revisions`;
    const peer = { name: 'Helm', seconds: samples.median('helm') };
    return { targets: [{ work, davit: samples.median('davit'), peer, goal: { timesFaster: 3 } }] };
  });
}

import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { apiVersion } from '../src/spec/fields.ts';
import type { Measured, SuiteOptions } from './support/figures.ts';
import { measureGrowth } from './support/growth.ts';
import { verifyDeployed, verifyRemoved } from './support/verify.ts';
import type { Cost, Workbench } from './support/workbench.ts';

const chart = { path: fileURLToPath(new URL('../examples/notes/chart', import.meta.url)) };

async function measureLife(bench: Workbench, count: number): Promise<Record<string, Cost>> {
  const { kube } = bench;
  const namespace = `apps-${count}`;
  const owners = Array.from({ length: count }, (_, index) => `user${index}of${count}`);
  const platform = {
    apiVersion,
    kind: 'Platform',
    metadata: { name: 'default', namespace },
    spec: {
      domain: 'example.com',
      admins: ['alice'],
      storageRoot: '/var/lib/davit',
      ingress: { from: [{ namespace: 'ingress' }] },
    },
  };
  const run = (command: string, greeting: string): Promise<Cost> => {
    const apps = owners.map((owner) => ({
      apiVersion,
      kind: 'App',
      metadata: { name: `notes-${owner}`, namespace },
      spec: { owner, chart, env: { GREETING: greeting } },
    }));
    return bench.measureDavit([command, '-f', bench.write('apps.yaml', [platform, ...apps])]);
  };
  // Each App has a second release, for its routes and policies.
  const verify = async (greeting: string) => {
    const objects = await verifyDeployed(kube, { releases: count * 2 });
    const greeters = objects.filter(
      ({ kind, spec }) => kind === 'Deployment' && JSON.stringify(spec).includes(greeting),
    );
    assert.equal(greeters.length, count);
    return objects;
  };
  const costs: Record<string, Cost> = {};
  costs.Install = await run('apply', 'Ahoy');
  await verify('Ahoy');
  costs['No change'] = await run('apply', 'Ahoy');
  const plan = await run('plan', 'Howdy');
  assert(plan.stdout.includes('Howdy'));
  costs['Plan a new setting'] = plan;
  costs['Apply it'] = await run('apply', 'Howdy');
  const objects = await verify('Howdy');
  costs.Uninstall = await run('delete', 'Howdy');
  await verifyRemoved(kube, undefined, objects);
  return costs;
}

/** The example App for a few owners, and for ten times as many. */
export function benchApps({ sized }: SuiteOptions): Promise<Measured> {
  return measureGrowth('Apps', { warmUp: 2, size: sized(5) }, measureLife);
}

import type { JsonObject } from '../../src/base/json.ts';
import { mapLimited } from '../../src/base/limit.ts';
import { learningRuns } from '../../src/cli/code-caches.ts';
import { apiVersion } from '../../src/spec/fields.ts';
import { toolPath } from '../../test/support/tools.ts';
import { secondsOf, type Workbench } from './workbench.ts';

export interface Declared {
  name: string;
  namespace: string;
  chart: string;
  values?: JsonObject;
}

/** Deploys releases and waits for them, and gives the seconds that its process took. */
export type Contestant = (bench: Workbench, releases: readonly Declared[]) => Promise<number>;

export const davitApply: Contestant = (bench, releases) => {
  const resources = releases.map(({ name, namespace, chart, values = {} }) => ({
    apiVersion,
    kind: 'Release',
    metadata: { name, namespace },
    spec: { chart: { path: chart }, values },
  }));
  const file = bench.write('releases.yaml', resources);
  return secondsOf(() => bench.davit(['apply', '-f', file]));
};

function helmfileSync(concurrency: number, disableOpenAPIValidation: boolean): Contestant {
  return async (bench, declared) => {
    const releases = declared.map(({ values = {}, ...release }) => ({ ...release, values: [values] }));
    const helmDefaults = { wait: true, createNamespace: false, disableOpenAPIValidation };
    const file = bench.write('helmfile.yaml', [{ helmDefaults, releases }]);
    const flags = ['--helm-binary', await toolPath('helm'), '--skip-deps', '--concurrency', String(concurrency)];
    await toolPath('helmfile');
    return secondsOf(() => bench.tool('helmfile', ['sync', '--file', file, ...flags]));
  };
}

/** The best time of these counts. Zero is no limit. Without its OpenAPI download, Helm takes about half as long. */
export const tunedHelmfiles = [0, 16].map((concurrency) => helmfileSync(concurrency, true));
export const validatingHelmfile = helmfileSync(16, false);

export async function createNamespaces({ kube }: Workbench, names: readonly string[]): Promise<void> {
  await mapLimited(names, 16, (name) => kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
}

/** Fills the caches of the tool and of the API server. It leaves one release in the namespace `warm-up`. */
export async function warmUp(bench: Workbench, contestant: Contestant, chart: string): Promise<void> {
  await createNamespaces(bench, ['warm-up']);
  for (let run = 0; run < (contestant === davitApply ? learningRuns : 1); run++)
    await contestant(bench, [{ name: 'warm-up', namespace: 'warm-up', chart }]);
}

import type { RemovalNode } from '../../graph/converge.ts';
import type { Manager } from '../../release/types.ts';
import type { AppResource } from '../../spec/app.ts';
import { type Expansion, type ExpansionOptions, plainGraph } from '../expansion.ts';
import type { References } from '../references.ts';
import type { Removal } from './uninstall.ts';

// Other kinds start faster for not loading this.
const load = () => import('./index.ts');

/** An App's releases are known only once its manifest or its record has been read, so `nodes` is empty. */
export function expandApp(resource: AppResource, references: References, manager: Manager): Expansion {
  const { spec } = resource;
  const request = { manager, spec, references };
  const offlineNodes = async () => (await load()).offlineNodes(request);
  if (spec.suspend) return { ...plainGraph([]), offlineNodes };
  const removalOf = ({ overrides }: ExpansionOptions): Removal => ({
    deleteData: spec.deleteData || overrides?.deleteData === true,
    deleteShared: spec.deleteShared,
  });
  return {
    nodes: [],
    offlineNodes,
    impliedDependencies: async (session) => (await load()).neededFirst(resource, references, session),
    impliedAtRemoval: async (session, signal) => (await load()).removedAfter(resource, references, session, signal),
    async recordedNodes(session, signal): Promise<RemovalNode[]> {
      const { readAppRecord, appNode } = await load();
      const record = await readAppRecord(session.kube, manager, signal);
      return record
        ? ((record.current ?? record.former)?.releases.map((release) => appNode(request, record, release)) ?? [])
        : [];
    },
    async apply(session, options) {
      const { operate, convergeApp } = await load();
      return operate(session, request, options, (app) => convergeApp(app, resource));
    },
    async remove(session, options) {
      const { operate, uninstallApp } = await load();
      return operate(session, request, options, (app) => uninstallApp(app, removalOf(options)));
    },
    async plan(session, options) {
      const { planning, planApp } = await load();
      return planning(session, request, options, planApp);
    },
    async planRemoval(session, options) {
      const { planning, planUninstallApp } = await load();
      return planning(session, request, options, (app) => planUninstallApp(app, removalOf(options)));
    },
  };
}

import { resolve } from 'node:path';
import { mapLimited } from '../../base/limit.ts';
import type { Workspace } from '../../kinds/package/by-name.ts';
import { Catalogs } from '../../kinds/package/catalogs.ts';
import { Ledger } from '../../kinds/package/ledger.ts';
import { inSession } from '../../release/session.ts';
import type { Catalog } from '../../source/catalog/types.ts';
import { createChartStore } from '../../source/store.ts';
import { readUserFileIfPresent } from '../../source/user-files.ts';
import type { Invocation } from '../command.ts';
import { type ClusterFlags, withConnection } from '../flags/cluster.ts';
import { printWarning } from '../output/style.ts';
import type { CatalogFlags } from './flags.ts';

export async function inWorkspace<T>(
  flags: ClusterFlags,
  { env, signal }: Invocation,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  return withConnection(flags, env, (kube) =>
    inSession(kube, (session) => {
      const references = {
        namespace: kube.namespace,
        charts: createChartStore({ env, freshForMs: Number.POSITIVE_INFINITY, onWarning: printWarning }),
        locate: (path: string) => resolve(path),
        readFile: (path: string) => readUserFileIfPresent(path, 'the file'),
        read: session.read,
        jobImage: env.DAVIT_IMAGE,
        signal,
      };
      return work({ session, ledger: new Ledger(session, signal), references });
    }),
  );
}

export function openNamedCatalogs(
  flags: CatalogFlags,
  invocation: Invocation,
): Promise<{ name: string; catalog: Catalog }[]> {
  return inWorkspace(flags, invocation, async ({ session, references }) => {
    const catalogs = new Catalogs(references, session);
    const names = flags.catalog === undefined ? (await catalogs.all()).map(({ name }) => name) : [flags.catalog];
    // With none at all, asking for the default one says so.
    const wanted = names.length > 0 ? names.map((name) => ({ name })) : [undefined];
    return mapLimited(wanted, 4, async (reference) => ({
      name: reference?.name ?? '',
      catalog: (await catalogs.open(reference)).catalog,
    }));
  });
}

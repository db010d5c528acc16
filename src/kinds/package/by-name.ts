// What can be done to a package with no resource file.
import { DavitError } from '../../base/error.ts';
import { didYouMean } from '../../base/suggest.ts';
import type { JsonObject } from '../../base/json.ts';
import { mergeValues } from '../../chart/values.ts';
import type { Session } from '../../release/session.ts';
import { apiVersion } from '../../spec/fields.ts';
import { type PackageResource, type PackageSpec, packageSpec } from '../../spec/package.ts';
import { parseResource } from '../../spec/resources.ts';
import type { References } from '../references.ts';
import type { PackageRequest } from './instance.ts';
import type { Ledger, PackageRecord } from './ledger.ts';

/** The cluster, as a command about packages sees it. */
export interface Workspace {
  session: Session;
  ledger: Ledger;
  /** Those of the namespace that the command works in. */
  references: References;
}

export async function installedPackage(
  { ledger, references: { namespace } }: Workspace,
  name: string,
): Promise<PackageRecord> {
  const record = await ledger.named({ namespace, name });
  if (record) return record;
  const others = await ledger.visibleFrom(namespace).catch(() => []);
  throw new DavitError(
    'package-not-installed',
    `no package ${name} is installed, cluster-wide or in the namespace ${namespace}`,
    {
      hint: didYouMean(
        name,
        others.map((other) => other.name),
      ),
    },
  );
}

/** The request that an installed package stands for, as a command would make it. */
export function recordedRequest(
  { references }: Workspace,
  { name, namespace, spec, manager }: PackageRecord,
): PackageRequest {
  return {
    name,
    spec: packageSpec().parse(spec),
    references: { ...references, namespace },
    manager: manager && { ...manager, via: 'command' },
  };
}

/** What is installed already keeps whatever `change` and `values` leave unsaid. `home` is the namespace that it belongs to. */
export async function requestToAdd(
  workspace: Workspace,
  { entry, name, values }: { entry: string; name: string; values: readonly JsonObject[] },
  change: (earlier: PackageSpec, home: string) => Partial<PackageSpec>,
): Promise<{ request: PackageRequest; record: PackageRecord | undefined }> {
  const found = await workspace.ledger.named({ namespace: workspace.references.namespace, name });
  const record = found?.package === entry ? found : undefined;
  const namespace = record?.namespace ?? workspace.references.namespace;
  const earlier = packageSpec().parse(record?.spec ?? {});
  const wanted = {
    ...earlier,
    ...change(earlier, namespace),
    package: entry,
    values: values.reduce(mergeValues, earlier.values),
  };
  const { spec } = parseResource({ apiVersion, kind: 'Package', metadata: { name }, spec: wanted }) as PackageResource;
  const manager = { apiVersion, kind: 'Package', namespace, name: record?.name ?? name, via: 'command' as const };
  return { request: { name: manager.name, spec, references: { ...workspace.references, namespace }, manager }, record };
}

import { mapLimited } from '../../base/limit.ts';
import type { ReleaseNode } from '../../graph/converge.ts';
import type { Manager } from '../../release/types.ts';
import { describeUrlText } from '../../source/url.ts';
import type { AddonResource, AddonSettings } from '../../spec/addon.ts';
import type { ValuesSource } from '../../spec/release.ts';
import type { References } from '../references.ts';
import { releaseNode } from '../release/node.ts';
import { combineValues, readSource } from '../release/values.ts';
import { laySettings } from './mapping.ts';

export interface Addon {
  resource: AddonResource;
  references: References;
  manager: Manager;
}

/** A download is merged as a file of that name would be. */
function asSource(url: string): ValuesSource {
  return { file: describeUrlText(url), key: '', typed: false, overridesValues: false, optional: false };
}

/** The add-on's release, with these settings mapped onto its values. */
export function addonNode({ resource: { spec }, references, manager }: Addon, settings: AddonSettings): ReleaseNode {
  const { namespace, charts, signal } = references;
  const place = { id: `${namespace}/${manager.name}`, dependsOn: [], name: spec.releaseName, manager };
  const plain = releaseNode({ ...spec, valuesFrom: [] }, place, references);
  const download = (): Promise<Buffer[]> => mapLimited(spec.valuesUrls, 8, (url) => charts.document(url, { signal }));
  const read = (sources: ValuesSource[]): Promise<(Buffer | undefined)[]> =>
    Promise.all(sources.map((source) => readSource(source, references)));
  return {
    ...plain,
    prefetch: () => Promise.all([plain.prefetch(), download(), read(spec.valuesFrom.filter(({ file }) => file))]),
    async resolve() {
      const [desired, ...contents] = await Promise.all([plain.resolve(), download(), read(spec.valuesFrom)]);
      const valuesFrom = [...spec.valuesUrls.map(asSource), ...spec.valuesFrom];
      const { values, secretPaths } = combineValues({ valuesFrom, values: spec.values }, contents.flat(), namespace);
      return { ...desired, values: laySettings(values, spec, settings), secretPaths };
    },
  };
}

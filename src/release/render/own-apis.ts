import { mapsAt, textAt } from '../../base/json.ts';
import { resolveChart } from '../../chart/dependencies.ts';
import { layoutOf } from '../../chart/layout.ts';
import { parseManifest } from '../../chart/manifest.ts';
import { Budget } from '../../go/budget.ts';
import type { DesiredRelease } from '../types.ts';

/**
 * What the `crds/` of a chart and its enabled subcharts add to `.Capabilities.APIVersions`. These files are large, so
 * only those that `mayMatter` are parsed.
 */
export function ownApis({ chart, values, skipCrds }: DesiredRelease, mayMatter: (text: string) => boolean): string[] {
  const files = skipCrds ? [] : new Budget().run(() => layoutOf(resolveChart(chart, values).root).crds);
  const documents = files.flatMap(({ text }) => (mayMatter(text) ? parseManifest(text) : []));
  return documents.flatMap(({ object }) =>
    mapsAt(object, 'spec', 'versions').flatMap((version) => {
      const apiVersion = `${textAt(object, 'spec', 'group')}/${textAt(version, 'name')}`;
      return version.served ? [apiVersion, `${apiVersion}/${textAt(object, 'spec', 'names', 'kind')}`] : [];
    }),
  );
}

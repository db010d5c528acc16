import { parseDuration } from '../../../base/duration.ts';
import { DavitError } from '../../../base/error.ts';
import type { Chart } from '../../../chart/types.ts';
import type { Session } from '../../../release/session.ts';
import type { AppSpec } from '../../../spec/app.ts';
import { type CatalogReference, Catalogs, type OpenedCatalog } from '../../package/catalogs.ts';
import { oncePerRun } from '../../package/peers.ts';
import type { References } from '../../references.ts';
import { fetchChart } from '../../release/chart.ts';

export async function openAppCatalog(
  reference: CatalogReference | undefined,
  references: References,
  session: Session | undefined,
): Promise<OpenedCatalog> {
  const place = reference?.path === undefined ? reference : references.locate(reference.path);
  const opened = await oncePerRun(references, `app catalog ${references.namespace} ${JSON.stringify(place)}`, () =>
    new Catalogs(references, session).open(reference),
  );
  if (opened.catalog.format === 'olares') return opened;
  throw new DavitError('invalid-app', `${opened.catalog.label} is not a catalogue of Olares apps`, {
    hint: "Its entries are Packages, which have no owner. For an Olares chart in a Helm repository, use an App's chart.",
  });
}

/** The App's own chart, or the one that its catalogue has now. */
export async function appChart(spec: AppSpec, references: References, session?: Session): Promise<Chart> {
  const { chart, entry = '' } = spec;
  const intervalMs = parseDuration(spec.interval);
  if (chart) return fetchChart(chart, references, intervalMs);
  const { catalog } = await openAppCatalog(spec.catalog, references, session);
  const definition = await catalog.definition(entry, '');
  const loaded = await catalog.chart(definition, {
    repository: '',
    name: entry,
    version: '',
    values: {},
    isListed: false,
  });
  const origin = catalog.origin?.(entry);
  if (origin) references.onChart?.({ ...origin, digest: loaded.digest, intervalMs });
  return loaded;
}

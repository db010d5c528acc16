import { isDeepStrictEqual } from 'node:util';
import { DavitError } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { chartFromFiles } from '../../chart/load.ts';
import type { Chart } from '../../chart/types.ts';
import { mergeValues } from '../../chart/values.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import { asJson } from '../../release/objects/compare.ts';
import { type DesiredRelease, type ReleaseRef, releaseKey } from '../../release/types.ts';
import type { PlatformSpec } from '../../spec/platform.ts';
import { replacingRender } from '../package/manifests.ts';
import { accessOf } from './access/access.ts';
import { readPortClaims } from './access/port-claims.ts';
import { checkServed } from './access/served.ts';
import type { AccessRequest } from './access/types.ts';
import { ancestorOf } from './attempt.ts';
import { checkOutput } from './checks/output.ts';
import { refuseTaken } from './checks/taken.ts';
import { checkConfinement, lookupGuard } from './confine.ts';
import { appChart } from './manifest/chart.ts';
import { middlewareOf } from './middleware/request.ts';
import { companionOf } from './nodes.ts';
import { requirePlatform, serversOf } from './platform.ts';
import type { AppSecrets } from './provision.ts';
import { type AppRecord, type Installation, latestOf, liveIn, type PlacedRelease } from './record.ts';
import { type AppRequest, type AppRun, secretsIn } from './run.ts';
import type { ClusterFacts } from './values/cluster.ts';
import type { ChartFacts } from './values/facts.ts';
import { type PreparedChart, prepareChart } from './values/prepare.ts';

/** What an App's resource, its chart and its Platform come to. */
export interface Wish {
  installation: Installation;
  warnings: string[];
  /** It takes up the data that the app has left under another App's name. */
  hasAncestor: boolean;
  /** Whether it comes to the same beside the other Apps as they are now. Throws if they rule it out. */
  isUnchanged(): Promise<boolean>;
  /** By release key, with the secrets as they are now. */
  desired(): Map<string, DesiredRelease>;
}

interface Ingredients extends Pick<AccessRequest, 'previous' | 'portClaims' | 'others' | 'rendered'> {
  prepared: PreparedChart;
  platform: PlatformSpec;
  secrets: AppSecrets;
}

/** It does not carry the app's version, so that it changes only when its objects do. */
function companionRelease({ name, namespace }: ReleaseRef, objects: readonly JsonObject[]): DesiredRelease {
  const metadata = { apiVersion: 'v2', name: 'companion', version: '1.0.0' };
  const chart = chartFromFiles([{ name: 'Chart.yaml', data: Buffer.from(writeYaml(metadata)) }]);
  return {
    name,
    namespace,
    chart,
    values: {},
    transform: replacingRender(metadata.name, objects),
    createNamespace: true,
  };
}

/** Joins the chart's values with those of middleware and login. It has no side effect but on `secrets`. */
export function compose({ manager, spec }: AppRequest, { prepared, ...given }: Ingredients) {
  const { manifest, identity, facts } = prepared;
  const access = accessOf({ ...given, manifest, identity });
  // The client of someone else's server gets middleware of its own.
  const middleware = middlewareOf({ ...given, manifest, identity: { ...identity, releases: prepared.releases } });
  const more = {
    values: mergeValues(middleware.values, access.values),
    secretPaths: [...middleware.secretPaths, ['oidc', 'client', 'secret']],
  };
  const parts = access.parts.filter((part) => prepared.releases.some(({ namespace }) => namespace === part.namespace));
  const isAllShared = prepared.releases.every(({ shared }) => shared);
  const companions = [...new Set(prepared.releases.map(({ shared }) => shared))].map((shared) => {
    const objects = [
      ...parts.flatMap((part) => (part.shared === shared ? part.objects.map(asJson) : [])),
      ...(middleware.shared === shared ? middleware.objects : []),
    ];
    const placed = companionOf(identity, manager.namespace, shared);
    return { placed, desired: companionRelease(placed, objects) };
  });
  const charts = prepared.releases.map((release) => {
    const { name, namespace, shared } = release;
    const placed: PlacedRelease = { name, namespace, role: 'chart', shared, revision: 0 };
    return { placed, desired: { ...prepared.desired(release, more), createNamespace: true } };
  });
  const installation: Omit<Installation, 'isConfined'> = {
    spec,
    manifest,
    identity,
    chart: facts,
    access: access.facts,
    releases: [...companions, ...charts].map(({ placed }) => placed),
    namespaces: prepared.releases.map((release) => ({
      name: release.namespace,
      shared: release.shared,
      labels: {
        ...prepared.namespaceLabels(release),
        ...parts.find((part) => part.namespace === release.namespace)?.labels,
      },
    })),
    provisions: [
      ...middleware.provisions.map((provision) => ({ ...provision, shared: middleware.shared })),
      ...access.provisions.map((provision) => ({ ...provision, shared: isAllShared })),
    ] as Installation['provisions'],
  };
  return {
    installation,
    parts,
    companions: companions.map(({ desired }) => desired),
    charts: charts.map(({ desired }) => desired),
  };
}

/** What the other Apps have or are about to have. Of one that is uninstalled, only a shared server counts. */
function factsOf(records: readonly AppRecord[]): ChartFacts[] {
  return records.flatMap((record) => {
    const [first] = liveIn(record);
    if (!first) return [];
    return first === record.former
      ? { ...first.chart, releases: first.chart.releases.filter(({ shared }) => shared) }
      : first.chart;
  });
}

/** An install that may yet be undone is nothing to build on. */
function refuseUnlanded({ name, needs }: ChartFacts, others: readonly AppRecord[]): void {
  for (const { manager, current, former, attempt } of others) {
    const pending = current || former?.releases.length ? undefined : attempt?.target.identity;
    if (pending && needs.some((need) => need.name === pending.name && need.owner === pending.owner))
      throw new DavitError(
        'missing-dependency',
        `${name} needs ${pending.name}, whose App ${manager.name} is still being installed`,
      );
  }
}

/** Namespaces, accounts and passwords all follow from the app's name and its owner. */
function refuseOtherApp({ record, ref }: AppRun, name: string, owner: string): void {
  const known = latestOf(record)?.identity;
  if (!known || (known.name === name && known.owner === owner)) return;
  const what = `${liveIn(record).length > 0 ? 'is' : 'keeps the data of'} ${known.name} of ${known.owner}`;
  throw new DavitError(
    'invalid-resource',
    `the App ${releaseKey(ref)} ${what}, and cannot become ${name} of ${owner}`,
    {
      hint: `Give the new app an App of another name, or delete the old one first: davit app uninstall ${ref.name} -n ${ref.namespace} --delete-data`,
    },
  );
}

async function readIngredients(
  app: AppRun,
  chart: Chart,
  platform: PlatformSpec,
  others: AppRecord[],
  cluster?: ClusterFacts,
): Promise<Ingredients> {
  const { record, request, session, signal } = app;
  const { spec } = request;
  const name = spec.instance ?? chart.metadata.name;
  refuseOtherApp(app, name, spec.owner);
  const ancestor = record.current ? undefined : ancestorOf(others, { name, owner: spec.owner });
  if (ancestor) record.secrets = { ...record.secrets, ...ancestor.secrets };
  const earlier = latestOf(record) ?? ancestor?.former;
  // A setting that cannot be edited binds only the app that stands.
  const previous = record.current?.chart ?? (earlier && { ...earlier.chart, fixedSettings: {} });
  const secrets = secretsIn(record.secrets);
  const references = { ...request.references, signal };
  const { kube } = session;
  const prepared = await prepareChart({
    chart,
    spec,
    platform,
    references,
    secrets,
    kube,
    cluster,
    others: factsOf(others),
    previous,
  });
  refuseUnlanded(prepared.facts, others);
  return {
    prepared,
    platform,
    secrets,
    previous: earlier?.access,
    portClaims: await readPortClaims(kube, prepared.manifest, signal),
    others: others.flatMap(({ current }) => (current ? { ...current.identity, access: current.access } : [])),
  };
}

/** All that the checks of a composition depend on, as plain data. */
function essenceOf({ installation, companions, charts }: ReturnType<typeof compose>): unknown {
  return [installation, [...companions, ...charts].map(({ values, transform }) => [values, transform?.id])];
}

/** Refuses whatever can be told from the chart, the Platform and the other Apps. It makes no write. */
export async function resolveWish(app: AppRun): Promise<Wish> {
  const { request, session, signal, record, ref } = app;
  const { spec, references } = request;
  const [platform, chart, others] = await Promise.all([
    requirePlatform(spec.platform, references),
    appChart(spec, references, session),
    app.others(),
  ]);
  record.platform = serversOf(platform);
  const ingredients = await readIngredients(app, chart, platform, others);
  const { prepared } = ingredients;
  const isTrusted = platform.trustedApps.includes(ref.name);
  const isConfined = app.isSupervised && !isTrusted;
  const output = await checkOutput(prepared, compose(request, ingredients).charts, session, { isTrusted, signal });
  const rendered = output.objects;
  const composed = compose(request, { ...ingredients, rendered });
  const { installation, parts } = composed;
  await checkServed(session.kube, parts, signal);
  refuseTaken(others, installation);
  const namespaces = installation.namespaces.map(({ name }) => name);
  const confinement = { app: ref, platform: spec.platform, namespaces };
  if (isConfined) await checkConfinement(session.kube, confinement, rendered, signal);
  const checkLookup = isConfined ? lookupGuard(confinement) : undefined;
  return {
    installation: { ...installation, isConfined },
    warnings: [...prepared.warnings, ...output.warnings],
    hasAncestor: !record.current && ancestorOf(others, installation.identity) !== undefined,
    async isUnchanged() {
      const now = await app.others();
      if (now.length === others.length && now.every((other, index) => other === others[index])) return true;
      const fresh = await readIngredients(app, chart, platform, now, prepared.cluster);
      const again = compose(request, { ...fresh, rendered });
      refuseTaken(now, again.installation);
      return isDeepStrictEqual(essenceOf(again), essenceOf(composed));
    },
    desired() {
      const { companions, charts } = compose(request, { ...ingredients, rendered });
      const all = [...companions, ...charts.map((one) => ({ ...one, checkLookup }))];
      return new Map(all.map((one) => [releaseKey(one), one]));
    },
  };
}

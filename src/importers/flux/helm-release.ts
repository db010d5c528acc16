import * as z from 'zod';
import { fluxReleaseName } from '../../spec/flux-release-name.ts';
import { isObject, type Json, type JsonObject, valueAt } from '../../base/json.ts';
import {
  anyMap,
  apiVersion,
  duration,
  exactlyOne,
  namespaceName,
  objectName,
  releaseName,
  rule,
} from '../../spec/fields.ts';
import {
  type Conversion,
  carriedMetadata,
  type ForeignObject,
  fieldsOf,
  foreignKind,
  type ImportContext,
  opaque,
  optionsOf,
  type Place,
} from '../foreign-object.ts';
import { actionFields, convertActions, rollsBack } from './actions.ts';
import { checkFields, driftOf, runsTests } from './checks.ts';
import { convertPostRenderers, postRenderFields } from './post-renderers.ts';
import { ChartFinder, chartFields, referenceTo } from './sources.ts';
import { findVariable } from './variables.ts';

const flag = z.boolean().optional();

const valuesReference = fieldsOf({
  kind: z.enum(['ConfigMap', 'Secret']),
  name: objectName,
  valuesKey: z.string().optional(),
  targetPath: z.string().optional(),
  optional: flag,
  literal: flag,
});

const releaseSpec = fieldsOf({
  interval: duration.optional(),
  chart: fieldsOf({ spec: fieldsOf(chartFields), metadata: opaque }).optional(),
  chartRef: referenceTo(['OCIRepository', 'HelmChart', 'ExternalArtifact']).optional(),
  releaseName: releaseName.optional(),
  targetNamespace: namespaceName.optional(),
  storageNamespace: namespaceName.optional(),
  suspend: flag,
  maxHistory: z.int32().min(0).optional(),
  dependsOn: z
    .array(fieldsOf({ name: objectName, namespace: namespaceName.optional(), readyExpr: opaque }))
    .default([]),
  valuesFrom: z.array(valuesReference).default([]),
  values: anyMap.optional(),
  serviceAccountName: objectName.optional(),
  kubeConfig: opaque,
  persistentClient: flag,
  waitStrategy: optionsOf({ name: z.enum(['poller', 'legacy']) }),
  healthCheckExprs: opaque,
  ...checkFields,
  ...actionFields,
  ...postRenderFields,
}).check(rule((fields, complain) => void exactlyOne(fields, ['chart', 'chartRef'], complain)));

const helmRelease = foreignKind('helm.toolkit.fluxcd.io', ['v2', 'v2beta2', 'v2beta1'], releaseSpec);

type Spec = z.output<typeof releaseSpec>;

function releaseNameOf(name: string, { releaseName, targetNamespace }: Spec): string {
  return fluxReleaseName(releaseName ?? (targetNamespace ? `${targetNamespace}-${name}` : name));
}

function valuesFromOf({ valuesFrom, values = {} }: Spec) {
  return valuesFrom.map(({ kind, name, valuesKey, targetPath, optional, literal }) => ({
    ...(kind === 'Secret' ? { secret: name } : { configMap: name }),
    key: valuesKey || undefined,
    targetPath: targetPath || undefined,
    typed: !!targetPath && !literal,
    overridesValues: !!targetPath && mayMeet(targetPath, values),
    optional,
  }));
}

/** Whether `values` has anything at `targetPath`, or something other than a map on the way to it. */
function mayMeet(targetPath: string, values: JsonObject): boolean {
  let value: Json | undefined = values;
  for (const key of targetPath.split(/(?<!\\)[.[]/)) {
    if (!isObject(value)) break;
    value = valueAt(value, key.replace(/\\(.)/g, '$1'));
  }
  return value !== undefined;
}

function dependenciesOf({ dependsOn }: Spec, home: string | undefined, place: Place): string[] {
  return dependsOn.map((dependency, index) => {
    place.at('dependsOn', index).refuseAny(dependency, { readyExpr: 'a dependant waits for Ready, so remove it' });
    const { name, namespace } = dependency;
    return namespace && namespace !== home ? `${namespace}/${name}` : name;
  });
}

/** Flux keeps a release's records beside the HelmRelease, where Helm and Davit keep them beside the release. */
function storageOf(spec: Spec, from: ForeignObject, context: ImportContext): string | undefined {
  const storage = spec.storageNamespace ?? from.namespace;
  if (storage !== undefined) return storage === (spec.targetNamespace ?? from.namespace) ? undefined : storage;
  if (spec.targetNamespace === undefined) return undefined;
  const assumed = context.defaultNamespace();
  from.at('metadata').warn(`has no namespace, so the release's records are taken to be in ${assumed}; -n changes that`);
  return assumed === spec.targetNamespace ? undefined : assumed;
}

function convert(from: ForeignObject, objects: readonly ForeignObject[], context: ImportContext): Conversion[] {
  const release = from.read(helmRelease);
  if (!release) return [];
  const { metadata, spec } = release;
  const place = from.at('spec');
  const variable = findVariable(from.document.content);
  if (variable)
    from.at(...variable).warn('holds a variable; if Flux fills it in, run `flux envsubst` on the file first');
  place.refuseAny(spec, {
    kubeConfig: 'remove it, and point Davit at that cluster with --context',
    healthCheckExprs: 'remove it, and give the Release a rule under readiness',
  });
  if (spec.waitStrategy?.name === 'legacy')
    place.at('waitStrategy').warn("is not followed: Davit's own readiness rules apply, to custom resources too");
  const finder = new ChartFinder(objects, from);
  const chart = spec.chart
    ? finder.fromSpec(spec.chart.spec, place.at('chart', 'spec'))
    : spec.chartRef && finder.fromReference(spec.chartRef, place.at('chartRef'));
  const name = releaseNameOf(metadata.name, spec);
  const settings = {
    releaseName: name === metadata.name ? undefined : name,
    targetNamespace: spec.targetNamespace === metadata.namespace ? undefined : spec.targetNamespace,
    storageNamespace: storageOf(spec, from, context),
    dependsOn: dependenciesOf(spec, metadata.namespace, place),
    serviceAccountName: spec.serviceAccountName,
    suspend: spec.suspend,
    interval: spec.interval,
    ...convertActions(spec, place),
    rollbackOnFailure: rollsBack(spec, place),
    runTests: runsTests(spec, place),
    drift: driftOf(spec, place),
    historyLimit: spec.maxHistory,
    valuesFrom: valuesFromOf(spec),
    values: spec.values,
    postRender: convertPostRenderers(spec, place, release.apiVersion.includes('beta')),
  };
  if (!chart) return [];
  const resource = { apiVersion, kind: 'Release', metadata: carriedMetadata(metadata) } as const;
  return [{ from, resource: { ...resource, spec: { chart, ...settings } } }];
}

export function importFlux(objects: readonly ForeignObject[], context: ImportContext): Conversion[] {
  return objects.flatMap((object) => (object.kind === 'HelmRelease' ? convert(object, objects, context) : []));
}

import * as z from 'zod';
import { isObject, type Json, textAt } from '../base/json.ts';
import { sha256 } from '../source/digest.ts';
import { anyMap, apiVersion, duration, listWords, namespaceName, objectName, text } from '../spec/fields.ts';
import type { Gate } from '../spec/stack.ts';
import { actionFields, convertActions } from './flux/actions.ts';
import {
  type Conversion,
  carriedMetadata,
  type ForeignObject,
  fieldsOf,
  foreignKind,
  opaque,
  type Place,
} from './foreign-object.ts';

const keptnImage = 'azureorkestra/keptn-executor:v0.1.0';

const node = { name: text, dependencies: z.array(text).default([]) };

const executor = fieldsOf({
  ...node,
  type: z.enum(['helmrelease', 'keptn', 'custom']).default('helmrelease'),
  // Orkestra takes a whole container here, and uses only these two fields.
  image: fieldsOf({ name: z.string().optional(), image: text }).loose().optional(),
  params: opaque,
});

const application = fieldsOf({
  ...node,
  spec: fieldsOf({
    chart: fieldsOf({
      url: text,
      name: text,
      version: z.string().optional(),
      authSecretRef: fieldsOf({ name: objectName, namespace: namespaceName.default('default') }).optional(),
    }),
    release: fieldsOf({
      targetNamespace: namespaceName.optional(),
      interval: duration.optional(),
      values: anyMap.optional(),
      ...actionFields,
    }),
    subcharts: z.array(fieldsOf(node)).default([]),
    workflow: z.array(executor).default([]),
  }),
});

const applicationGroup = foreignKind(
  'orkestra.azure.microsoft.com',
  ['v1alpha1'],
  fieldsOf({ interval: duration.optional(), applications: z.array(application).min(1) }),
);

type Application = z.output<typeof application>;
type Executor = z.output<typeof executor>;
type GraphNode = Pick<Application, 'name' | 'dependencies'>;

/** A name as Orkestra makes it fit for Kubernetes. */
function cleaned(name: string): string {
  const plain = name.toLowerCase().replace(/[^a-z0-9-]/gu, '-');
  return (plain.replace(/^-+/, '') || sha256(name)).slice(0, 63);
}

function checkDependencies(nodes: readonly GraphNode[], place: Place): void {
  const names = nodes.map(({ name }) => name);
  const known = new Set(names.map(cleaned));
  nodes.forEach(({ dependencies }, index) =>
    dependencies.forEach((name, at) => {
      if (!known.has(cleaned(name)))
        place.at(index, 'dependencies', at).fault(`must be one of the names beside it: ${listWords(names, 'or')}`);
    }),
  );
}

/** Go's JSON ignores the case of field names, and Orkestra's own examples rely on that. */
function parameter(params: unknown, name: string): Json | undefined {
  const entries = Object.entries(isObject(params) ? params : {});
  return entries.find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

function gateExecutor({ type, image, params }: Executor, place: Place): Gate['executor'] {
  if (type === 'custom') {
    const data = parameter(params, 'data');
    if (!image) return place.at('image').fault('is required for a custom executor');
    return data == null ? place.at('params', 'data').fault('is required') : { image: image.image, data };
  }
  const reference = parameter(params, 'configMapRef');
  const name = textAt(reference, 'name');
  if (!name) return place.at('params').fault('needs configMapRef.name for a Keptn executor');
  return { image: keptnImage, configMapRef: { name, namespace: textAt(reference, 'namespace') } };
}

/** Davit does the deploying itself, and every other executor becomes a gate after it. */
function gatesOf(workflow: readonly Executor[], place: Place): Gate[] {
  checkDependencies(workflow, place);
  const deploying = new Set(workflow.filter(({ type }) => type === 'helmrelease').map(({ name }) => cleaned(name)));
  if (workflow.length > 0 && deploying.size === 0)
    place.warn('has no helmrelease executor, but Davit deploys the chart all the same, before it runs these');
  const gates: Gate[] = [];
  workflow.forEach((step, index) => {
    const dependsOn = step.dependencies.map(cleaned).filter((name) => !deploying.has(name));
    if (step.type === 'helmrelease') {
      if (dependsOn.length > 0)
        place.at(index, 'dependencies').refuse('gates follow a release, so move that step to an earlier application');
      return;
    }
    const isDefault = dependsOn.join() === (gates.at(-1)?.name ?? '');
    const executor = gateExecutor(step, place.at(index));
    if (executor) gates.push({ name: cleaned(step.name), dependsOn: isDefault ? undefined : dependsOn, executor });
  });
  return gates;
}

function memberOf({ name, dependencies, spec }: Application, place: Place) {
  const { chart, release, subcharts, workflow } = spec;
  const isSplit = subcharts.length > 0;
  checkDependencies(subcharts, place.at('subcharts'));
  if (isSplit)
    place
      .at('subcharts')
      .warn('are cut from one render of the whole chart, where Orkestra renamed each: check the plan for new names');
  return {
    name: cleaned(name),
    releaseName: cleaned(chart.name) === cleaned(name) ? undefined : cleaned(chart.name),
    dependsOn: dependencies.map(cleaned),
    chart: {
      repository: chart.url,
      name: chart.name,
      version: chart.version === '*' ? undefined : chart.version || undefined,
      secretRef: chart.authSecretRef && { name: chart.authSecretRef.name },
    },
    targetNamespace: release.targetNamespace,
    interval: release.interval,
    ...convertActions(release, place.at('release')),
    subchartPrefix: isSplit ? sha256(name).slice(0, 10) : undefined,
    subcharts: subcharts.map((subchart) => ({ name: subchart.name, dependsOn: subchart.dependencies })),
    gates: gatesOf(workflow, place.at('workflow')),
    values: release.values,
  };
}

/** A group has no namespace. A Stack reads Secrets only in its own, so it goes where the group's logins are. */
function namespaceOf(applications: readonly Application[], place: Place): string | undefined {
  const homes = applications.map(({ spec }) => spec.chart.authSecretRef?.namespace);
  const first = homes.find(Boolean);
  homes.forEach((home, index) => {
    if (home && home !== first)
      place
        .at(index, 'spec', 'chart', 'authSecretRef', 'namespace')
        .refuse(`a Stack reads Secrets in one namespace, so move this one to ${first}`);
  });
  return first;
}

export function importOrkestra(objects: readonly ForeignObject[]): Conversion[] {
  return objects.flatMap((from): Conversion[] => {
    const group = from.kind === 'ApplicationGroup' ? from.read(applicationGroup) : undefined;
    if (!group) return [];
    const { applications } = group.spec;
    const place = from.at('spec', 'applications');
    checkDependencies(applications, place);
    const metadata = carriedMetadata({ ...group.metadata, namespace: namespaceOf(applications, place) });
    const releases = applications.map((entry, index) => memberOf(entry, place.at(index, 'spec')));
    return [{ from, resource: { apiVersion, kind: 'Stack', metadata, spec: { releases } } }];
  });
}

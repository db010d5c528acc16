import { isObject, type JsonObject, valueAt } from '../../../base/json.ts';
import type { KubeObject } from '../../../kube/types.ts';
import { asJson } from '../../../release/objects/compare.ts';
import { podSpecOf } from '../../../release/objects/pod-spec.ts';
import type { IngressSpec } from '../../../spec/platform-access.ts';
import type { AppManifest } from '../manifest/types.ts';
import type { AppRelease } from '../names.ts';
import { targetOf } from './backends.ts';
import { nameFrom } from './naming.ts';
import { audienceOf, everyOwner, grantName, grantsOf } from './providers.ts';
import type { AccessFacts, AccessRequest, EntranceFacts } from './types.ts';

/** Each app labels its own namespaces and selects others' by label, so apps can be installed in any order. */
const isApp = (app: string): string => `app.davit.dev/${nameFrom([app])}`;
const needsApp = (app: string): string => `needs.davit.dev/${nameFrom([app])}`;
const callsProvider = (grant: string): string => `calls.davit.dev/${grant}`;
/** On a namespace of which only some pods may call, and on those pods. */
const podsCallProvider = (grant: string): string => `pods.calls.davit.dev/${grant}`;
const namespaceName = 'kubernetes.io/metadata.name';

const labelled = (key: string, value?: string): JsonObject => ({
  namespaceSelector: value ? { matchLabels: { [key]: value } } : { matchExpressions: [{ key, operator: 'Exists' }] },
});

/** The pods that match one of the selectors get the label. */
export type CallerRule = { label: string; selectors: Record<string, string>[] };

/** A provider cannot know its callers' `podSelectors`, so the caller labels the pods that they choose. */
export function callerRules({ permission }: AppManifest): CallerRule[] {
  return permission.providers
    .filter(({ podSelectors }) => podSelectors.length > 0)
    .map(({ appName, providerName, podSelectors }) => ({
      label: podsCallProvider(grantName(appName, providerName)),
      selectors: podSelectors.map(({ matchLabels }) => matchLabels),
    }));
}

export function namespaceLabels({ manifest, identity }: AccessRequest, release: AppRelease): Record<string, string> {
  const keys = [
    isApp(identity.name),
    isApp(identity.rawName),
    ...manifest.dependencies.filter(({ type }) => type === 'application').map(({ name }) => needsApp(name)),
    ...grantsOf(manifest.permission.providers.filter(({ podSelectors }) => podSelectors.length === 0)).map(
      callsProvider,
    ),
    ...callerRules(manifest).map(({ label }) => label),
  ];
  return Object.fromEntries(keys.map((key) => [key, release.shared ? everyOwner : identity.owner]));
}

/** Those that reach every pod and port of a namespace: the app's own parts, and the dependants of a shared app. */
function insiders({ manifest, identity }: AccessRequest, release: AppRelease): JsonObject[] {
  const ownParts = identity.releases
    .filter(({ namespace, shared }) => namespace !== release.namespace && (shared || !release.shared))
    .map(({ namespace }) => labelled(namespaceName, namespace));
  const isPair = manifest.generation === 'v2';
  const dependants = (): string[] => {
    if (manifest.appRefs.length === 0) return isPair && !release.shared ? [] : [needsApp(identity.name)];
    // Other owners' clients have business with a pair's server, and none with the administrator's client.
    return manifest.appRefs.filter((app) => !isPair || app !== identity.name).map(isApp);
  };
  const keys = [
    ...(isPair && release.shared ? [isApp(identity.name)] : []),
    ...(release.shared || manifest.clusterScoped ? dependants() : []),
  ];
  return [{ podSelector: {} }, ...ownParts, ...keys.map((key) => labelled(key))];
}

function ingressPeer({ namespace, podLabels, cidr }: IngressSpec['from'][number]): JsonObject {
  if (cidr) return { ipBlock: { cidr } };
  return { ...labelled(namespaceName, namespace), ...(podLabels && { podSelector: { matchLabels: podLabels } }) };
}

/** Those that reach one entrance: the ingress, and the callers of the providers behind it. */
function visitors({ manifest, identity, platform }: AccessRequest, entrance: EntranceFacts): JsonObject[] {
  const audience = audienceOf(manifest, identity);
  const owner = audience === everyOwner ? undefined : audience;
  const callers = manifest.providers
    .filter((provider) => !entrance.shared && provider.entrance === entrance.name)
    .map(({ name }) => grantName(identity.name, name))
    .flatMap((grant) => [
      labelled(callsProvider(grant), owner),
      {
        ...labelled(podsCallProvider(grant), owner),
        podSelector: { matchLabels: { [podsCallProvider(grant)]: 'true' } },
      },
    ]);
  return [...(entrance.unexposed ? [] : (platform.ingress?.from.map(ingressPeer) ?? [])), ...callers];
}

/** What holds the `metadata` of a workload's pods. */
export function podTemplateOf(workload: JsonObject): JsonObject {
  const templates = [
    valueAt(workload, 'spec', 'jobTemplate', 'spec', 'template'),
    valueAt(workload, 'spec', 'template'),
  ];
  return templates.find(isObject) ?? workload;
}

function podLabelsOf(workload: KubeObject): JsonObject[] {
  const labels = valueAt(podTemplateOf(asJson(workload)), 'metadata', 'labels');
  return podSpecOf(workload) && isObject(labels) && Object.keys(labels).length > 0 ? [labels] : [];
}

/** An owner's system namespace holds others' pods too, which a policy for all of it would cut off. */
function ownPods({ manifest, rendered = [] }: AccessRequest, { namespace }: AppRelease): JsonObject[] {
  if (manifest.namespace === undefined || !/^user-(space|system)-/.test(namespace)) return [{}];
  return rendered
    .filter(({ metadata }) => metadata.namespace === namespace)
    .flatMap(podLabelsOf)
    .map((matchLabels) => ({ matchLabels }));
}

/** A middleware app gets none: every app, its operator and Davit must reach it, and it has accounts of its own. */
export function networkPolicies(request: AccessRequest, facts: AccessFacts, release: AppRelease): KubeObject[] {
  const { manifest, identity, rendered } = request;
  if (manifest.type === 'middleware') return [];
  const { namespace } = release;
  const policies = new Map<string, KubeObject>();
  const allow = (purpose: string[], podSelector: JsonObject, rule: JsonObject): void => {
    const name = nameFrom(['davit', ...purpose], [identity.name, podSelector, rule.ports]);
    const spec = { podSelector, policyTypes: ['Ingress'], ingress: [rule] };
    const metadata = { name, namespace };
    policies.set(name, { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata, spec });
  };
  const own = ownPods(request, release);
  for (const pods of own) allow([identity.name], pods, { from: insiders(request, release) });
  for (const entrance of facts.entrances.filter((one) => one.namespace === namespace)) {
    const from = visitors(request, entrance);
    // A rule with no sources admits everyone.
    if (from.length === 0) continue;
    const purpose = [entrance.shared ? 'shared' : 'entrance', entrance.name];
    const target = targetOf(rendered, entrance, 'TCP');
    if (target)
      allow(purpose, { matchLabels: target.selector }, { from, ports: [{ protocol: 'TCP', port: target.targetPort }] });
    // A Service that a hook or an operator makes may lead to any of the app's pods.
    else for (const pods of own) allow(purpose, pods, { from });
  }
  for (const port of facts.ports.filter((one) => one.namespace === namespace && !one.unexposed))
    for (const protocol of port.protocols) {
      const target = targetOf(rendered, port, protocol);
      if (target)
        allow(
          ['port', port.name],
          { matchLabels: target.selector },
          { ports: [{ protocol, port: target.targetPort }] },
        );
    }
  return [...policies.values()];
}

import { isObject, type Json, type JsonObject, setKey, textAt, valueAt } from '../../base/json.ts';
import { remembered } from '../../base/once.ts';
import { hasStatus, isKindNotServed } from '../../kube/errors.ts';
import { groupOf, kindOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import type { Run } from '../run.ts';
import { asJson, asKube, isBlank, isEqual, keyedEntries, type PathStep } from './compare.ts';
import { exemptPaths, withFieldOf } from './exemptions.ts';
import { hasForeignContent, isForeign, isOwnApply, ownersOf } from './field-owners.ts';

/** One object as the chart wants it, and as earlier revisions had it. */
export interface Wish {
  body: KubeObject;
  previous: readonly KubeObject[];
  /** `body` holds a value of the live object, so writing it must not undo what has happened since that was read. */
  copiesLive?: boolean;
}

/** Finds out whether an autoscaler is in charge of a workload. */
export type AutoscalerCheck = (workload: KubeObject) => Promise<boolean>;

/** KEDA makes an autoscaler for its ScaledObject, but only after the run that brings one. */
const autoscalerKinds = ['autoscaling/HorizontalPodAutoscaler', 'keda.sh/ScaledObject'];
const replicasOf = (object: KubeObject | undefined): Json | undefined =>
  valueAt(object, 'spec', 'replicas') ?? undefined;

/** `coming` and `leaving` are the objects that this run applies and prunes, autoscalers among them. */
export function createAutoscalerCheck(run: Run, coming: KubeObject[], leaving: KubeObject[]): AutoscalerCheck {
  const autoscalersIn = (objects: KubeObject[]): KubeObject[] =>
    objects.filter((object) => autoscalerKinds.includes(kindOf(object)));
  const [added, removed] = [autoscalersIn(coming), autoscalersIn(leaving)];
  const lists = new Map<string | undefined, Promise<KubeObject[] | undefined>>();
  const listIn = async (namespace: string | undefined): Promise<KubeObject[] | undefined> => {
    try {
      const selection = { apiVersion: 'autoscaling/v1', kind: 'HorizontalPodAutoscaler', namespace };
      return (await run.kube.list(selection, run.call)).items;
    } catch (error) {
      if (hasStatus(error, 403) || isKindNotServed(error)) return undefined;
      throw error;
    }
  };
  return async (workload) => {
    const { namespace, name } = workload.metadata;
    const isBeside = (object: KubeObject): boolean => object.metadata.namespace === namespace;
    const scalesIt = (object: KubeObject): boolean =>
      (textAt(object, 'spec', 'scaleTargetRef', 'kind') ?? 'Deployment') === workload.kind &&
      textAt(object, 'spec', 'scaleTargetRef', 'name') === name;
    if (added.filter(isBeside).some(scalesIt)) return true;
    const autoscalers = await remembered(lists, namespace, () => listIn(namespace));
    if (!autoscalers)
      return ownersOf(workload, ['spec', 'replicas']).some(({ manager }) => manager === 'kube-controller-manager');
    const names = [...added, ...removed].filter(isBeside).map(({ metadata }) => metadata.name);
    const isReplaced = ({ metadata }: KubeObject): boolean =>
      [metadata, ...(metadata.ownerReferences ?? [])].some(({ name }) => names.includes(name));
    return autoscalers.some((object) => !isReplaced(object) && scalesIt(object));
  };
}

function withSpecField(object: KubeObject, field: string, value: Json | undefined): KubeObject {
  const { [field]: _old, ...spec } = isObject(object.spec) ? object.spec : {};
  return { ...object, spec: value === undefined ? spec : { ...spec, [field]: value } };
}

async function leaveAutoscaledCount(wish: Wish, live: KubeObject, isAutoscaled: AutoscalerCheck): Promise<Wish> {
  const [wanted, current] = [replicasOf(wish.body), replicasOf(live)];
  const earlier = wish.previous.map(replicasOf);
  const owners = ownersOf(live, ['spec', 'replicas']);
  const isOurs = owners.some(isOwnApply) && !owners.some(isForeign);
  const mayChange = wanted !== undefined || isOurs || earlier.some((count) => count !== undefined);
  if (current === undefined || wanted === current || !mayChange) return wish;
  // Zero switches an autoscaler off, so a chart that goes to or from zero means it.
  const crossesZero = earlier.length > 0 && (wanted === 0) !== (earlier.at(-1) === 0);
  if (crossesZero || !(await isAutoscaled(live))) return wish;
  // Dropping a count that only we own would reset it to one, so it stays in until the autoscaler has taken it.
  return {
    body: withSpecField(wish.body, 'replicas', isOurs ? current : undefined),
    previous: wish.previous.map((object) => withSpecField(object, 'replicas', undefined)),
    copiesLive: isOurs,
  };
}

/** A claim can only grow, so one that was grown by hand stays as it is until the chart asks for another size. */
function leaveGrownClaim(wish: Wish, live: KubeObject): Wish {
  const sizeOf = (claim: KubeObject | undefined): Json | undefined =>
    valueAt(claim, 'spec', 'resources', 'requests', 'storage');
  if (kindOf(live) !== '/PersistentVolumeClaim' || sizeOf(wish.body) !== sizeOf(wish.previous.at(-1))) return wish;
  if (!ownersOf(live, ['spec', 'resources', 'requests', 'storage']).some(isForeign)) return wish;
  return { ...wish, body: withSpecField(wish.body, 'resources', valueAt(live, 'spec', 'resources')) };
}

/** Charts leave blanks for controllers to fill: a webhook's `caBundle`, the rules of an aggregated role. */
function withoutFilledBlanks(object: KubeObject, live: KubeObject): KubeObject {
  const visit = (want: Json, have: Json | undefined, path: PathStep[]): Json => {
    if (Array.isArray(want) && Array.isArray(have)) {
      const names = path.filter((step) => typeof step === 'string');
      const [wantKeys, haveKeys] = [keyedEntries(live, names, want), keyedEntries(live, names, have)];
      if (!wantKeys || !haveKeys) return want;
      return [...wantKeys].map(([key, item]) => {
        const entry = haveKeys.get(key);
        return entry === undefined ? item : visit(item, entry, [...path, { entry, label: key }]);
      });
    }
    if (!isObject(want) || !isObject(have)) return want;
    const kept: JsonObject = {};
    for (const [key, item] of Object.entries(want)) {
      const current = valueAt(have, key);
      // `Cg==` is a newline, the customary stand-in for a certificate.
      const isFilled = (isBlank(item) || (key === 'caBundle' && item === 'Cg==')) && !isBlank(current);
      const owners = isFilled ? ownersOf(live, [...path, key]) : [];
      if (!owners.some((owner) => isForeign(owner) && !owner.manager.startsWith('kubectl'))) {
        setKey(kept, key, visit(item, current, [...path, key]));
      }
    }
    return kept;
  };
  return asKube(visit(asJson(object), asJson(live), []));
}

/** An exempt field keeps its live value for as long as the chart's stays the same. */
function leaveExempt(wish: Wish, live: KubeObject, path: readonly string[]): Wish {
  const { body, previous } = wish;
  const isAsBefore = previous.length > 0 && previous.every((old) => isEqual(withFieldOf(body, old, path), body));
  const left = isAsBefore ? withFieldOf(body, live, path) : body;
  if (left === body) return wish;
  return { body: left, previous: previous.map((old) => withFieldOf(old, live, path)), copiesLive: true };
}

/** Takes out of a wish the fields that are someone else's to set. */
export async function yieldToOthers(
  run: Run,
  wish: Wish,
  live: KubeObject,
  isAutoscaled: AutoscalerCheck,
): Promise<Wish> {
  if (groupOf(live.apiVersion) !== 'autoscaling') wish = await leaveAutoscaledCount(wish, live, isAutoscaled);
  for (const path of exemptPaths(run.options.exemptFields, live)) wish = leaveExempt(wish, live, path);
  if (!hasForeignContent(live)) return wish;
  const { body, previous } = leaveGrownClaim(wish, live);
  const filled = (object: KubeObject): KubeObject => withoutFilledBlanks(object, live);
  return { ...wish, body: filled(body), previous: previous.map(filled) };
}

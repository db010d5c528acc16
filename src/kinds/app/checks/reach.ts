// What a chart could reach past its manifest: visitors who have not logged in, and other owners' files.
import { posix } from 'node:path';
import { mapsAt, textAt } from '../../../base/json.ts';
import { describeRef, kindOf, refOf } from '../../../kube/refs.ts';
import type { KubeObject } from '../../../kube/types.ts';
import { podSpecOf } from '../../../release/objects/pod-spec.ts';
import { isUnder } from '../decorate-folders.ts';
import type { Refusal } from '../values/facts.ts';

const routeKind =
  /^(networking\.k8s\.io\/Ingress|traefik\.io\/IngressRoute\w*|(gateway\.networking\.k8s|route\.openshift)\.io\/\w*Route)$/;

const needsTrust = (message: string): Refusal => ({
  code: 'not-trusted',
  message,
  hint: "To allow that, list the App in the Platform's trustedApps.",
});

/** Whatever its host, a route of the chart's own leads past the gateway. One for an ingress that it brings does not. */
export function routeRefusals(objects: readonly KubeObject[]): Refusal[] {
  const ownClasses = objects.flatMap((object) =>
    kindOf(object) === 'networking.k8s.io/IngressClass' ? object.metadata.name : [],
  );
  const classOf = (object: KubeObject): string =>
    object.metadata.annotations?.['kubernetes.io/ingress.class'] ?? textAt(object, 'spec', 'ingressClassName') ?? '';
  return objects
    .filter((object) => routeKind.test(kindOf(object)) && !ownClasses.includes(classOf(object)))
    .map((route) => needsTrust(`has the route ${describeRef(refOf(route))}, which no entrance's rules would guard`));
}

/** Each of `parents` has a folder for every owner. */
export function folderRefusals(objects: readonly KubeObject[], parents: readonly string[], owner: string): Refusal[] {
  const isOthers = (path: string): boolean =>
    parents.some((parent) => isUnder(path, parent) || (isUnder(parent, path) && !isUnder(`${parent}/${owner}`, path)));
  return objects
    .flatMap((object) => mapsAt(podSpecOf(object), 'volumes'))
    .flatMap((volume) => textAt(volume, 'hostPath', 'path') || [])
    .filter((path) => isOthers(posix.normalize(path).replace(/\/$/, '')))
    .map((path) => needsTrust(`mounts ${path}, where other owners' files are`));
}

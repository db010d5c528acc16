import { mapsAt, textAt, valueAt } from '../../../base/json.ts';
import { parseManifest } from '../../../chart/manifest.ts';
import { editObjects } from '../../../chart/post-render/post-render.ts';
import type { Rendered } from '../../../chart/types.ts';
import { describeRef, groupOf, kindOf, refOf } from '../../../kube/refs.ts';
import type { Discovery, KubeObject } from '../../../kube/types.ts';
import { containersOf, podSpecOf } from '../../../release/objects/pod-spec.ts';
import { ClusterRender } from '../../../release/render/with-cluster.ts';
import { Run } from '../../../release/run.ts';
import type { Session } from '../../../release/session.ts';
import type { DesiredRelease } from '../../../release/types.ts';
import { listWords } from '../../../spec/fields.ts';
import { ownerNamespaces } from '../names.ts';
import { gpuResources } from '../values/cluster.ts';
import type { Refusal } from '../values/facts.ts';
import type { PreparedChart } from '../values/prepare.ts';
import { folderRefusals, routeRefusals } from './reach.ts';
import { refuse } from './refuse.ts';

const olaresNamespace = /^(os-(system|platform|framework|network|gpu|protected)|kubesphere-[a-z-]+)$/;
const olaresService =
  /\b[a-z][a-z\d-]{0,62}\.(?:os-(?:system|platform|framework)|user-(?:system|space)-[a-z\d-]{1,63})\b/g;

/** Every object of a render, hooks included, with the release's namespace where a namespaced one names none. */
export function objectsOf(rendered: Rendered, namespace: string, discovery?: Discovery): KubeObject[] {
  const objects: KubeObject[] = [];
  editObjects(rendered, (all) => {
    for (const object of all as unknown as KubeObject[]) {
      const isNamespaced = discovery?.find(String(object.apiVersion), object.kind)?.namespaced ?? true;
      const metadata = {
        ...object.metadata,
        namespace: isNamespaced ? object.metadata?.namespace || namespace : undefined,
      };
      objects.push({ ...object, apiVersion: String(object.apiVersion ?? ''), metadata });
    }
  });
  return objects;
}

function missingKind({ apiVersion, kind }: KubeObject): Refusal {
  const group = groupOf(apiVersion);
  const named = `${kind} (${apiVersion})`;
  if (/(^|\.)(bytetrade\.io|kubesphere\.io)$/.test(group))
    return { code: 'needs-olares', message: `needs the kind ${named}, which only Olares has` };
  if (/(^|\.)kubeblocks\.io$/.test(group))
    return {
      code: 'needs-kubeblocks',
      message: `needs KubeBlocks for its ${named}, and the cluster does not have it`,
      hint: "Install KubeBlocks and the database's add-on first.",
    };
  if (group === 'traefik.containo.us')
    return { code: 'needs-old-traefik', message: `needs Traefik's old kind ${named}, which Traefik 3 no longer has` };
  return { code: 'kind-not-served', message: `needs the kind ${named}, which the cluster does not serve` };
}

function kindRefusals(objects: readonly KubeObject[], renders: readonly Rendered[], discovery: Discovery): Refusal[] {
  const definitions = renders.flatMap(({ crds }) => crds.flatMap(({ text }) => parseManifest(text)));
  const ownKinds = new Set(
    [...objects, ...definitions.map(({ object }) => object)]
      .filter((object) => object?.kind === 'CustomResourceDefinition')
      .map((crd) => `${textAt(crd, 'spec', 'group')}/${textAt(crd, 'spec', 'names', 'kind')}`),
  );
  return objects
    .filter(({ apiVersion, kind }) => !discovery.find(apiVersion, kind) && !discovery.unavailable.includes(apiVersion))
    .filter((object) => !ownKinds.has(kindOf(object)))
    .map(missingKind);
}

interface Bounds {
  session: Session;
  isTrusted: boolean;
}

async function namespaceRefusals(
  { releases, identity }: PreparedChart,
  objects: readonly KubeObject[],
  { session, isTrusted }: Bounds,
): Promise<Refusal[]> {
  const own = new Set(releases.map(({ namespace }) => namespace));
  const made = new Set(objects.flatMap(({ kind, metadata }) => (kind === 'Namespace' ? metadata.name : [])));
  const firstIn = new Map(objects.toReversed().map((object) => [object.metadata.namespace ?? '', object]));
  const refusals: Refusal[] = [];
  for (const [name, object] of firstIn) {
    if (name === '' || own.has(name)) continue;
    const isOwners = ownerNamespaces(identity.owner).includes(name);
    const puts = `puts ${object.kind} ${object.metadata.name} into the namespace ${name}`;
    const isOlares = (isOwners || olaresNamespace.test(name)) && !made.has(name);
    if (isOlares && !(await session.read({ apiVersion: 'v1', kind: 'Namespace', name })))
      refusals.push({ code: 'needs-olares', message: `${puts}, which only Olares has` });
    else if (!isOwners && !isTrusted)
      refusals.push({
        code: 'forbidden-namespace',
        message: `${puts}, which is not its own`,
        hint: "To allow that, list the App in the Platform's trustedApps.",
      });
  }
  return refusals;
}

/** A chart may ask for a GPU in its pods, though its manifest does not. */
function gpuRefusals({ cluster: { nodes } }: PreparedChart, objects: readonly KubeObject[]): Refusal[] {
  const lacking = Object.entries(gpuResources).filter(
    ([, vendor]) => nodes && !nodes.some(({ gpus }) => gpus.some((gpu) => gpu.vendor === vendor)),
  );
  return objects.flatMap((object) =>
    lacking.flatMap(([resource]) =>
      containersOf(podSpecOf(object)).some((one) => Number(valueAt(one, 'resources', 'limits', resource)) > 0)
        ? {
            code: 'needs-gpu',
            message: `needs a GPU (${resource}) for ${describeRef(refOf(object))}, and no node offers one`,
          }
        : [],
    ),
  );
}

function warningsOf(
  { identity }: PreparedChart,
  objects: readonly KubeObject[],
  renders: readonly Rendered[],
): string[] {
  const own = new Set(
    objects.flatMap(({ kind, metadata }) => (kind === 'Service' ? `${metadata.name}.${metadata.namespace}` : [])),
  );
  const named = new Set(renders.flatMap(({ manifest }) => manifest.match(olaresService) ?? []));
  const services = [...named].filter((address) => !own.has(address));
  const devices = new Set(
    objects
      .flatMap((object) => mapsAt(podSpecOf(object), 'volumes'))
      .flatMap((volume) => textAt(volume, 'hostPath', 'path')?.match(/^\/dev\/.+/) ?? []),
  );
  return [
    services.length > 0 && `${identity.name} names ${listWords(services, 'and')}, which only Olares runs`,
    devices.size > 0 && `${identity.name} mounts ${listWords([...devices], 'and')}, which its node must have`,
  ].filter((warning) => warning !== false);
}

/** Renders the releases, and refuses what the cluster cannot take or the app may not do. It writes nothing. */
export async function checkOutput(
  prepared: PreparedChart,
  desired: readonly DesiredRelease[],
  session: Session,
  { isTrusted, signal }: { isTrusted: boolean; signal?: AbortSignal | undefined },
): Promise<{ objects: KubeObject[]; warnings: string[] }> {
  const render = (release: DesiredRelease, discovery: Discovery): Promise<Rendered> =>
    Run.perform(session, release, { signal }, async (run) => {
      run.secrets.addValues(release.values, release.secretPaths);
      // The session may have more rights than the chart will, so a lookup sees only the release's own namespace.
      const hides = ({ namespace }: { namespace: string }): boolean => namespace !== release.namespace;
      return (await new ClusterRender(run, release, discovery).render({ hides })).rendered;
    });
  let discovery = await session.kube.discover({ signal });
  const renders = await Promise.all(desired.map((release) => render(release, discovery)));
  const objects = renders.flatMap((rendered, index) => objectsOf(rendered, desired[index]?.namespace ?? '', discovery));
  // Something earlier in the same run may have brought the kind.
  if (kindRefusals(objects, renders, discovery).length > 0)
    discovery = await session.kube.discover({ signal, refresh: true });
  const { identity, ownersFolders } = prepared;
  refuse(identity.name, [
    ...kindRefusals(objects, renders, discovery),
    ...(await namespaceRefusals(prepared, objects, { session, isTrusted })),
    ...gpuRefusals(prepared, objects),
    ...(isTrusted ? [] : [...routeRefusals(objects), ...folderRefusals(objects, ownersFolders, identity.owner)]),
  ]);
  return { objects, warnings: warningsOf(prepared, objects, renders) };
}

import { posix } from 'node:path';
import { isObject, type JsonObject, mapsAt, textAt } from '../../base/json.ts';

export type FolderRules = {
  /** What lies under one of these is on `node` alone. */
  roots: string[];
  /** These, and the folders under them that a pod mounts, are handed to the app's uid. */
  owned: string[];
  node: string | null;
  image: string;
};

const initName = 'davit-folders';

/** The map under a path, which is made if it is missing. */
export function mapIn(root: JsonObject, ...path: string[]): JsonObject {
  return path.reduce<JsonObject>((map, key) => (isObject(map[key]) ? map[key] : (map[key] = {})), root);
}

export const isUnder = (folder: string, path: string): boolean => `${path}/`.startsWith(`${folder}/`);

/** Terms are alternatives, so the node joins each of them. */
function pin(podSpec: JsonObject, node: string): void {
  const required = mapIn(podSpec, 'affinity', 'nodeAffinity', 'requiredDuringSchedulingIgnoredDuringExecution');
  const terms = mapsAt(required, 'nodeSelectorTerms');
  required.nodeSelectorTerms = (terms.length > 0 ? terms : [{}]).map((term) => ({
    ...term,
    matchFields: [...mapsAt(term, 'matchFields'), { key: 'metadata.name', operator: 'In', values: [node] }],
  }));
}

/**
 * The kubelet makes a missing folder for root. Only such folders change hands, and not what is in them: that is quick
 * whatever they hold, and leaves a database's own owner alone.
 */
function handOver(podSpec: JsonObject, mounted: Map<string, string[]>, image: string, uid: number): void {
  const bases = [...mounted].map(([base, paths], index) => ({ base, paths, name: `${initName}-${index}` }));
  const folders = bases.flatMap(({ base, paths, name }) =>
    paths.flatMap((path) => {
      const steps = path.slice(base.length).split('/');
      return steps.map((_, last) => `/${name}${steps.slice(0, last + 1).join('/')}`);
    }),
  );
  // A disk that knows no owners refuses `chown`, and is writable without it.
  const script = `for d; do [ -e "$d" ] || mkdir "$d"; if [ -d "$d" ] && [ -O "$d" ]; then chown -h ${uid}:${uid} "$d"; fi; done; exit 0`;
  const init = {
    name: initName,
    image,
    imagePullPolicy: 'IfNotPresent',
    // Kubernetes would expand `$(NAME)` in an argument.
    command: ['sh', '-c', script, 'sh', ...[...new Set(folders)].map((path) => path.split('$').join('$$'))],
    securityContext: {
      runAsUser: 0,
      runAsNonRoot: false,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'], add: ['CHOWN', 'DAC_OVERRIDE'] },
    },
    volumeMounts: bases.map(({ name }) => ({ name, mountPath: `/${name}` })),
  };
  const volumes = bases.map(({ name, base }) => ({ name, hostPath: { path: base, type: 'DirectoryOrCreate' } }));
  podSpec.initContainers = [init, ...mapsAt(podSpec, 'initContainers')];
  podSpec.volumes = [...mapsAt(podSpec, 'volumes'), ...volumes];
}

/** Keeps a pod that mounts the app's folders on their node, and makes them writable. */
export function attachFolders(podSpec: JsonObject, { roots, owned, node, image }: FolderRules, uid: number): void {
  const mounted = new Map<string, string[]>();
  let isOnNode = false;
  for (const { hostPath } of mapsAt(podSpec, 'volumes')) {
    if (!isObject(hostPath)) continue;
    const path = posix.normalize(textAt(hostPath, 'path') ?? '').replace(/\/$/, '');
    isOnNode ||= roots.some((root) => isUnder(root, path));
    const base = owned.find((folder) => isUnder(folder, path));
    if (base === undefined) continue;
    // Olares has made these folders before any app is installed.
    if (hostPath.type === 'Directory') hostPath.type = 'DirectoryOrCreate';
    const isFolder = !hostPath.type || hostPath.type === 'DirectoryOrCreate' || path === base;
    mounted.set(base, [...(mounted.get(base) ?? []), isFolder ? path : posix.dirname(path)]);
  }
  if (isOnNode && node !== null) pin(podSpec, node);
  if (mounted.size > 0) handOver(podSpec, mounted, image, uid);
}

import { listWords } from '../../../spec/fields.ts';
import type { PlatformSpec } from '../../../spec/platform.ts';
import type { AppManifest } from '../manifest/types.ts';
import type { AppIdentity } from '../names.ts';
import { modesOf, type NodeFacts } from './cluster.ts';
import type { ChartFacts, Refusal } from './facts.ts';

/** The folders on the node, laid out as Olares has them under its root. */
export interface Folders {
  root: string;
  sharedlib: string;
  /** Each has a folder for every owner. */
  owners: string[];
  userspace: Partial<Record<'appData' | 'appCache' | 'userData' | 'appCommon', string>>;
}

export function foldersOf({ permission }: AppManifest, { name, owner }: AppIdentity, platform: PlatformSpec): Folders {
  const root = platform.storageRoot.replace(/\/$/, '');
  const [homes, caches] = [`${root}/rootfs/userspace`, `${root}/userdata/Cache`];
  const user = `${homes}/${owner}`;
  return {
    root,
    sharedlib: platform.externalRoot?.replace(/\/$/, '') ?? `${root}/share`,
    owners: [homes, caches],
    userspace: {
      ...(permission.appData && { appData: `${user}/Data/${name}` }),
      ...(permission.appCache && { appCache: `${caches}/${owner}/${name}` }),
      ...(permission.userData.length > 0 && { userData: `${user}/Home` }),
      ...(permission.appCommon && { appCommon: `${root}/rootfs/Common` }),
    },
  };
}

interface PlacementInput {
  manifest: AppManifest;
  owner: string;
  folders: Folders;
  platform: PlatformSpec;
  /** The mode that the App asks for. */
  accelerator: string | undefined;
  nodes: readonly NodeFacts[] | undefined;
  isOffline: boolean;
  others: readonly ChartFacts[];
  previous: ChartFacts | undefined;
}

export interface Placement {
  /** The node of its folders. Absent only if none can be named. */
  nodeName: string | undefined;
  /** The node that charts are told of first. */
  node: NodeFacts | undefined;
  /** A kind of GPU, or `cpu`. */
  mode: string;
  refusals: Refusal[];
}

/** The node that has the app's data already, or a folder that it shares with another app. */
function fixedNode({ platform, previous, others, folders, owner }: PlacementInput): string | undefined {
  const { userData, appCommon } = folders.userspace;
  const sharer =
    others.find((other) => userData && other.owner === owner && other.storage?.hasHome) ??
    others.find((other) => appCommon && other.storage?.hasCommon);
  return platform.storageNode ?? previous?.storage?.node ?? sharer?.storage?.node;
}

/** The modes that the app can run in, the best first. */
function wantedModes({ manifest, accelerator, previous }: PlacementInput): string[] {
  const { accelerators, requiredGpu } = manifest;
  const any = ['nvidia-gb10', 'nvidia', ...(requiredGpu ? [] : ['cpu'])];
  const rank = (mode: string): number =>
    mode === previous?.accelerator ? 2 : Number(mode === 'nvidia-gb10') - Number(mode === 'cpu');
  const offered = accelerators.length > 0 ? accelerators : any;
  const ranked = offered.toSorted((a, b) => rank(b) - rank(a));
  return accelerator === undefined ? ranked : ranked.filter((mode) => mode === accelerator);
}

/** With nothing known of the nodes, the app is taken to get what it needs. */
function placeBlind(input: PlacementInput, modes: readonly string[], hasFolders: boolean): Placement {
  const needsGpu = !modes.includes('cpu');
  const mode = needsGpu ? (modes.find((one) => one === 'nvidia') ?? modes[0] ?? 'cpu') : 'cpu';
  const nodeName = fixedNode(input) ?? (input.isOffline ? 'placeholder-node' : undefined);
  const refusal = {
    code: 'no-storage-node',
    message: 'keeps its data on a node, and its account may not list the nodes to choose one',
    hint: 'Set storageNode in the Platform.',
  };
  return { nodeName, node: undefined, mode, refusals: hasFolders && nodeName === undefined ? [refusal] : [] };
}

function unfit({ manifest }: PlacementInput, nodes: readonly NodeFacts[], modes: string[], fixed?: string): Refusal {
  const { architectures, requiredGpu } = manifest;
  const where = fixed === undefined ? 'no node' : `the node ${fixed}, which holds its folders,`;
  if (nodes.length === 0)
    return fixed === undefined
      ? { code: 'no-storage-node', message: 'needs a node, and the cluster has none' }
      : {
          code: 'no-storage-node',
          message: `has its folders on the node ${fixed}, which does not exist`,
          hint: 'Set storageNode in the Platform to the node that has them now.',
        };
  const lacks = (what: string): string => (fixed === undefined ? `${where} ${what}` : `${where} does not`);
  if (!nodes.some(({ arch }) => runsOn(architectures, arch)))
    return {
      code: 'wrong-architecture',
      message: `needs the architecture ${listWords(architectures, 'or')}, and ${lacks('has it')}`,
    };
  const kinds = listWords(
    modes.filter((mode) => !(mode === 'nvidia-gb10' && modes.includes('nvidia'))),
    'or',
  );
  return {
    code: 'needs-gpu',
    message: `needs a node that offers a GPU (${kinds}${requiredGpu ? `, ${requiredGpu}` : ''}), and ${lacks('does')}`,
    hint: "A node offers a GPU once the vendor's device plugin runs on it.",
  };
}

const runsOn = (architectures: readonly string[], arch: string): boolean =>
  architectures.length === 0 || arch === '' || architectures.includes(arch);

/** The oldest node that fits is chosen, so that a reinstall finds its data as the cluster grows. */
export function placeApp(input: PlacementInput): Placement {
  const { manifest, folders, nodes, accelerator } = input;
  const hasFolders = Object.keys(folders.userspace).length > 0;
  const modes = wantedModes(input);
  if (modes.length === 0) {
    const known = listWords(wantedModes({ ...input, accelerator: undefined }), 'or');
    const message = `has no mode ${accelerator}: set accelerator to ${known}`;
    return { ...placeBlind(input, [], false), refusals: [{ code: 'invalid-app', message }] };
  }
  if (!nodes) return placeBlind(input, modes, hasFolders);
  const fixed = fixedNode(input);
  const binding = hasFolders ? fixed : undefined;
  const rank = ({ name, isOpen }: NodeFacts): number => Number(name === fixed) * 2 + Number(isOpen);
  const candidates = nodes.filter(({ name }) => binding === undefined || name === binding);
  const usable = candidates
    .filter(({ arch }) => runsOn(manifest.architectures, arch))
    .sort((a, b) => rank(b) - rank(a));
  // An app that only might use a GPU does not move its data to a GPU node for that.
  const isIndifferent = manifest.accelerators.length === 0 && modes.includes('cpu');
  for (const mode of modes) {
    const node = (isIndifferent ? usable.slice(0, 1) : usable).find((one) => modesOf(one).includes(mode));
    if (node) return { nodeName: fixed ?? node.name, node, mode, refusals: [] };
  }
  return { ...placeBlind(input, modes, false), refusals: [unfit(input, candidates, modes, binding)] };
}

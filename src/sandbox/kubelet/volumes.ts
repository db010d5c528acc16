import { refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { Follower, type KubeletContext } from './follow.ts';
import { nodeName } from './node.ts';
import { claimsOf, type Pod } from './pod.ts';

interface Claim extends KubeObject {
  spec: {
    storageClassName?: string;
    volumeName?: string;
    volumeMode?: string;
    accessModes: string[];
    resources: { requests: { storage: string } };
  };
  status: { phase: string };
}

interface Volume extends KubeObject {
  spec: { persistentVolumeReclaimPolicy: string; csi?: { driver: string } };
  status: { phase: string };
}

const provisioner = 'sandbox.davit.dev';
const selectedNode = 'volume.kubernetes.io/selected-node';
const wantedProvisioner = 'volume.kubernetes.io/storage-provisioner';

/**
 * A provisioner of volumes without disks. Kubernetes' own controller binds them, so static volumes, reclaim policies
 * and claims of unknown classes behave as on any cluster. It serves every class, since no other provisioner can run.
 */
export class Volumes {
  private readonly context: KubeletContext;
  private readonly classes: Follower<KubeObject>;
  private readonly claims: Follower<Claim>;

  constructor(context: KubeletContext, onClaimChange: (claim: KubeObject) => void) {
    this.context = context;
    this.classes = new Follower(context, {});
    this.claims = new Follower<Claim>(context, {
      // The binder sets this annotation once it has found no volume to match.
      wants: ({ metadata, spec }) => !spec.volumeName && metadata.annotations?.[wantedProvisioner] !== undefined,
      handle: (claim) => this.provision(claim),
      onChange: onClaimChange,
    });
  }

  async start(): Promise<void> {
    const { kube } = this.context;
    const storageClass = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' };
    const metadata = { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
    await kube.apply({ ...storageClass, metadata, provisioner }, { fieldManager: 'kubelet', force: true });
    const volumes = new Follower<Volume>(this.context, {
      wants: ({ metadata, spec, status }) =>
        status.phase === 'Released' &&
        spec.persistentVolumeReclaimPolicy === 'Delete' &&
        spec.csi?.driver === provisioner &&
        !metadata.deletionTimestamp,
      handle: (volume) => kube.delete(refOf(volume), { uid: volume.metadata.uid }).then(() => undefined),
    });
    await Promise.all([
      this.classes.start(storageClass),
      this.claims.start({ apiVersion: 'v1', kind: 'PersistentVolumeClaim' }),
      volumes.start({ apiVersion: 'v1', kind: 'PersistentVolume' }),
    ]);
  }

  /** Asks for the volumes that wait for a consumer. Returns what keeps the pod from being scheduled, if anything. */
  async prepare(pod: Pod): Promise<string | undefined> {
    let obstacle: string | undefined;
    for (const name of claimsOf(pod)) {
      const claim = this.claims.get(name, pod.metadata.namespace);
      if (!claim) return `persistentvolumeclaim "${name}" not found`;
      if (claim.metadata.deletionTimestamp) return `persistentvolumeclaim "${name}" is being deleted`;
      if (claim.status.phase === 'Bound') continue;
      obstacle = 'pod has unbound PersistentVolumeClaims';
      const waits = this.classOf(claim)?.volumeBindingMode === 'WaitForFirstConsumer';
      if (waits && !claim.metadata.annotations?.[selectedNode]) {
        const patch = { metadata: { annotations: { [selectedNode]: nodeName } } };
        await this.context.kube.patch(refOf(claim), 'merge', patch, { fieldManager: 'kube-scheduler' });
      }
    }
    return obstacle;
  }

  private classOf(claim: Claim): KubeObject | undefined {
    return this.classes.get(claim.spec.storageClassName ?? '');
  }

  private async provision(claim: Claim): Promise<undefined> {
    const { metadata, spec } = claim;
    const name = `pvc-${metadata.uid}`;
    const volume = {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': provisioner } },
      spec: {
        claimRef: { ...refOf(claim), uid: metadata.uid },
        capacity: { storage: spec.resources.requests.storage },
        accessModes: spec.accessModes,
        volumeMode: spec.volumeMode,
        storageClassName: spec.storageClassName,
        persistentVolumeReclaimPolicy: this.classOf(claim)?.reclaimPolicy ?? 'Delete',
        csi: { driver: provisioner, volumeHandle: name },
      },
    };
    await this.context.kube.apply(volume, { fieldManager: 'kubelet', force: true });
  }
}

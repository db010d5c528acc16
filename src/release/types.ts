import type { Json, JsonObject } from '../base/json.ts';
import type { PostRender } from '../chart/post-render/types.ts';
import type { Chart, Rendered } from '../chart/types.ts';
import type { KubeObject, ObjectRef } from '../kube/types.ts';
import type { ReadinessRule } from '../spec/release.ts';
import type { LoadedRevision } from './records/record.ts';

export interface ReleaseRef {
  name: string;
  namespace: string;
  /** Where the records are, if not in `namespace`. */
  storageNamespace?: string;
}

export function releaseKey({ namespace, name }: ReleaseRef): string {
  return `${namespace}/${name}`;
}

/** The resource that a release belongs to. */
export interface Manager extends ObjectRef {
  namespace: string;
  /** A controller acts for a resource in the cluster; a command, for one in a file. */
  via: 'controller' | 'command';
}

export interface DesiredRelease extends ReleaseRef {
  chart: Chart;
  values: JsonObject;
  /** Paths in `values` whose content came from a Secret. */
  secretPaths?: string[][];
  postRender?: PostRender;
  /** Reshapes the render after post-rendering. `id` joins the digest, so it must change whenever the effect does. */
  transform?: { id: Json; apply: (rendered: Rendered) => Rendered };
  /** Throws for a `lookup` that the chart may not make. `namespace` is absent for one across the cluster. */
  checkLookup?: (scope: { kind: string; namespace?: string }) => void;
  createNamespace?: boolean;
  skipCrds?: boolean;
  skipSchemaValidation?: boolean;
  /** Lets a values schema refer to URLs. */
  downloadSchema?: (url: string) => Promise<Buffer>;
  subchartNotes?: boolean;
  /** Labels of the record. The value `null` removes one that an earlier revision had. */
  labels?: Record<string, string>;
}

export interface ReleaseProgress {
  release: ReleaseRef;
  phase: 'queued' | 'checking' | 'hook' | 'applying' | 'waiting' | 'rolling-back' | 'deleting' | 'warning' | 'log';
  message: string;
}

/** A release as its rollout left it, for a caller that would otherwise read it all again. */
export interface Landing {
  release: ReleaseRef;
  revision: LoadedRevision;
  /** In the manifest's order. */
  objects: { ref: ObjectRef; live: KubeObject }[];
  /** Hides the release's secret values in a text. */
  mask: (text: string) => string;
}

/** How an operation on a release goes about its work. */
export interface RunOptions {
  signal?: AbortSignal;
  onProgress?: (progress: ReleaseProgress) => void;
  /** Told of a new revision once it is deployed, unless something besides the rollout was seen to change its objects. */
  onLanded?: (landing: Landing) => void;
  /** For each wait: the lock, a hook, readiness. Default: five minutes. */
  timeoutMs?: number;
  /** Wait until objects are ready, or gone. */
  wait?: boolean;
  waitForJobs?: boolean;
  readiness?: readonly ReadinessRule[];
  skipHooks?: boolean;
  deleteData?: boolean;
  /** The keys of objects to leave in place, though the release no longer has them. */
  spare?: ReadonlySet<string>;
  /** After a failed upgrade or rollback, delete the objects that it added. Those that hold data stay. */
  cleanupOnFail?: boolean;
  takeOwnership?: boolean;
  /** Releases of the same namespace whose objects this one may take over, as when an object moves between them. */
  siblings?: readonly string[];
  /** Adds to each object on its way to the cluster. Like the release's own marks, it is not stored in the manifest. */
  decorate?: (object: KubeObject) => KubeObject;
  /** Fields, as JSON pointers, that keep their live value unless the chart changes them. */
  exemptFields?: readonly { kind?: string; name?: string; paths: readonly string[] }[];
  /** Objects, as `Kind/name`, that may be deleted and made again when an immutable field changes. */
  recreate?: readonly string[];
  /** Default: 10. Zero keeps every revision. */
  historyLimit?: number;
  /** The revisions that stay whatever the limit, since something may have to go back to them. */
  neededRevisions?: () => readonly number[];
  description?: string;
  /** Absent for Helm's commands, which act for no resource. */
  manager?: Manager;
}

export interface ObjectChange {
  ref: ObjectRef;
  change: 'created' | 'changed' | 'recreated' | 'deleted' | 'kept' | 'missing';
  /** Why an object is kept, recreated or left missing. */
  reason?: string;
}

export type ReleaseAction = 'install' | 'upgrade' | 'rollback' | 'repair' | 'uninstall' | 'none';

export interface ReleaseResult extends ReleaseRef {
  action: ReleaseAction;
  /** Zero if there was no release. */
  revision: number;
  chart?: { name: string; version: string };
  objects: ObjectChange[];
  warnings: string[];
}

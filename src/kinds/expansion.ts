import type { JsonObject } from '../base/json.ts';
import {
  convergeGraph,
  type Failure,
  type GraphOptions,
  type Outcome,
  planGraph,
  planGraphRemoval,
  type ReleaseNode,
  type RemovalNode,
  removeGraph,
} from '../graph/converge.ts';
import type { ReleasePlan } from '../release/plan.ts';
import type { Session } from '../release/session.ts';
import type { ReleaseResult } from '../release/types.ts';
import type { References } from './references.ts';

/** What became of one resource. It has succeeded if no release failed and there is no `failure`. */
export interface Report<T> {
  releases: Outcome<T>[];
  /** What went wrong with the resource as a whole, in the words for its `Ready` condition. */
  failure?: Failure;
  /** The fields of `status` that are particular to the kind. */
  status?: JsonObject;
  /** Why it serves nothing, though it is as asked. */
  idle?: { reason: string; message: string };
}

export interface ExpansionOptions extends GraphOptions {
  /** Told the kind's own `status` fields whenever they change during a run. */
  onStatus?: (status: JsonObject) => void;
  /** Told what deserves a Kubernetes Event on the resource. */
  onEvent?: (event: { type: 'Normal' | 'Warning'; reason: string; message: string }) => void;
  /** Names the resources that depend on this one and still have releases. */
  findDependants?: () => Promise<string[]>;
}

export type Operation<T> = (session: Session, options: ExpansionOptions) => Promise<Report<T>>;

/** A resource as a graph of releases. The command line, the controller and the library all work through this. */
export interface Expansion {
  nodes: readonly ReleaseNode[];
  /**
   * For a kind that keeps its own account of its releases, which may be others than `nodes`: those that it has in the
   * cluster now. Its `remove` then needs no help in telling which releases are its own.
   */
  recordedNodes?(session: Session, signal: AbortSignal): Promise<RemovalNode[]>;
  /** The releases to render without a cluster, if they are others than `nodes`. */
  offlineNodes?(): Promise<ReleaseNode[]>;
  /** For a kind with a switch: whether `apply` leaves it without releases, so that it needs nothing and serves nothing. */
  isOff?(session: Session, signal: AbortSignal): Promise<boolean>;
  /** The resources of the same run that must go first though `dependsOn` does not name them, each by its references. */
  impliedDependencies?(session: Session, signal: AbortSignal | undefined): Promise<References[]>;
  /** As `impliedDependencies`, for a removal: those that must go after it. */
  impliedAtRemoval?(session: Session, signal: AbortSignal | undefined): Promise<References[]>;
  apply: Operation<ReleaseResult>;
  remove: Operation<ReleaseResult>;
  plan: Operation<ReleasePlan>;
  planRemoval: Operation<ReleasePlan>;
}

/** For a kind that adds nothing to running its releases in order. */
export function plainGraph(nodes: readonly ReleaseNode[]): Expansion {
  return {
    nodes,
    apply: async (session, options) => ({ releases: await convergeGraph(session, nodes, options) }),
    remove: async (session, options) => ({ releases: await removeGraph(session, nodes, options) }),
    plan: async (session, options) => ({ releases: await planGraph(session, nodes, options) }),
    planRemoval: async (session, options) => ({ releases: await planGraphRemoval(session, nodes, options) }),
  };
}

export function failureIn({ failure, releases }: Report<unknown>): Failure | undefined {
  return failure ?? releases.find((outcome) => outcome.status === 'failed')?.error;
}

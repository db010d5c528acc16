import type { KubeObject } from '../../../kube/types.ts';
import type { PlatformSpec } from '../../../spec/platform.ts';
import type { AppManifest, AuthLevel } from '../manifest/types.ts';
import type { AppIdentity } from '../names.ts';
import type { AppSecrets } from '../provision.ts';

export type Protocol = 'TCP' | 'UDP';

/** A port of one of the chart's Services. */
export interface Backend {
  namespace: string;
  service: string;
  port: number;
}

export interface EntranceFacts extends Backend {
  name: string;
  host: string;
  url: string;
  level: AuthLevel;
  /** A shared app's address for other apps. */
  shared: boolean;
  /** Why nothing answers at `url`. */
  unexposed?: string;
}

export interface PortFacts extends Backend {
  name: string;
  protocols: Protocol[];
  exposePort: number;
  unexposed?: string;
}

/** What an App's record keeps about the ways into it. */
export interface AccessFacts {
  entrances: EntranceFacts[];
  ports: PortFacts[];
  providers: { name: string; entrance: string; host: string }[];
  /** Olares' policy document, as JSON. */
  policy: string;
}

export interface AccessRequest {
  manifest: AppManifest;
  identity: AppIdentity;
  platform: Pick<PlatformSpec, 'ingress' | 'oidc' | 'systemServer'>;
  secrets: AppSecrets;
  previous?: AccessFacts;
  /** Who holds each raw port of the cluster. */
  portClaims?: ReadonlyMap<string, string>;
  /** The other installed apps. */
  others?: readonly { name: string; namespace: string; access?: AccessFacts }[];
  /** What the app's charts render, each object with its namespace. */
  rendered?: readonly KubeObject[];
}

/** What goes with one of the app's namespaces. */
export interface AccessPart {
  namespace: string;
  shared: boolean;
  /** For the Namespace. Other apps' NetworkPolicies select by them. */
  labels: Record<string, string>;
  objects: KubeObject[];
}

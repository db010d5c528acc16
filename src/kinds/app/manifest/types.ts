import type { AppSetting } from '../../../source/catalog/olares-settings.ts';

export type { AppSetting };

/** `OlaresManifest.yaml` of any generation, as one owner sees it. Lists are never absent, and all of it is plain JSON. */
export interface AppManifest {
  generation: 'v1' | 'v2' | 'v3';
  type: 'app' | 'middleware';
  /** The chart's name, which a further instance keeps as its raw name. */
  name: string;
  version: string;
  title: string;
  description: string;
  icon: string;
  target: string;
  categories: string[];
  entrances: Entrance[];
  /** A shared app's addresses for other apps. A port of 0 means the default one. */
  sharedEntrances: Entrance[];
  ports: RawPort[];
  tailscaleAcls: { proto: string; dst: string[] }[];
  workloadReplicas: Record<string, number>;
  permission: Permission;
  providers: Provider[];
  middleware: MiddlewareRequests;
  settings: AppSetting[];
  /** Empty means any. */
  architectures: string[];
  /** What it can compute on, in the manifest's order, such as `nvidia` or `cpu`. Empty if it does not say. */
  accelerators: string[];
  /** GPU memory as a quantity, if it needs any. */
  requiredGpu?: string;
  onlyAdmin: boolean;
  runAsUser: boolean;
  /** `spec.namespace`, as written. */
  namespace?: string;
  /** The releases of a `v2` app, in install order. */
  subCharts: { name: string; shared: boolean }[];
  dependencies: Dependency[];
  conflicts: string[];
  clusterScoped: boolean;
  /** The apps that may reach a cluster-scoped one. */
  appRefs: string[];
  /** `options.shared`: one instance for the whole cluster. */
  shared: boolean;
  allowMultipleInstall: boolean;
  policies: PathPolicy[];
  /** Present only if enabled. `redirectUri` is a path on that entrance. */
  oidc?: { entranceName: string; redirectUri: string };
  /** In seconds. Zero means none. */
  apiTimeout: number;
  allowedOutboundPorts: number[];
}

export type AuthLevel = 'private' | 'internal' | 'public';

export interface Entrance {
  name: string;
  /** The name of a Service. */
  host: string;
  port: number;
  title: string;
  icon: string;
  authLevel: AuthLevel;
  openMethod: string;
  invisible: boolean;
  windowPushState: boolean;
  /** The app counts as running without it. */
  skip: boolean;
}

export interface RawPort {
  name: string;
  host: string;
  port: number;
  /** Absent means both. */
  protocol?: 'tcp' | 'udp';
  /** Absent means any free one. */
  exposePort?: number;
  addToTailscaleAcl: boolean;
}

export interface Permission {
  appData: boolean;
  appCache: boolean;
  appCommon: boolean;
  externalData: boolean;
  userData: string[];
  /** The APIs of other apps that this one calls. */
  providers: ProviderUse[];
  /** The account that makes those calls. */
  serviceAccount?: string;
}

export interface ProviderUse {
  appName: string;
  providerName: string;
  namespace?: string;
  podSelectors: { matchLabels: Record<string, string> }[];
}

export interface Provider {
  name: string;
  entrance: string;
  paths: string[];
  verbs: string[];
}

export interface Dependency {
  name: string;
  type: 'system' | 'application' | 'middleware';
  /** A range. Empty means any. */
  version: string;
  mandatory: boolean;
  selfRely: boolean;
}

export interface PathPolicy {
  /** Always one of the entrances. */
  entranceName: string;
  uriRegex: string;
  level: 'public' | 'system' | 'one_factor' | 'two_factor';
  oneTime: boolean;
  validSeconds: number;
}

interface Account {
  /** As declared, which may be empty. */
  username: string;
  /** Only if the manifest fixes one. */
  password?: string;
}

export interface DatabaseRequest {
  name: string;
  extensions: string[];
  scripts: string[];
  distributed: boolean;
}

export interface NatsRights {
  pub: boolean;
  sub: boolean;
}

export interface NatsRequest extends Account {
  subjects: { name: string; permission: NatsRights; export: (NatsRights & { appName: string })[] }[];
  refs: { appName: string; appNamespace?: string; subjects: (NatsRights & { name: string })[] }[];
}

export interface MiddlewareRequests {
  postgres?: Account & { databases: DatabaseRequest[] };
  mysql?: Account & { databases: DatabaseRequest[] };
  mariadb?: Account & { databases: DatabaseRequest[] };
  mongodb?: Account & { databases: DatabaseRequest[] };
  redis?: { password?: string; namespace: string };
  nats?: NatsRequest;
  minio?: Account & { buckets: { name: string }[]; allowNamespaceBuckets: boolean };
  rabbitmq?: Account & { vhosts: { name: string }[] };
  elasticsearch?: Account & { indexes: { name: string }[]; allowNamespaceIndexes: boolean };
}

export type MiddlewareType = keyof MiddlewareRequests;

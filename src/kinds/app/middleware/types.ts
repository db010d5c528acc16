import type { Kube } from '../../../kube/types.ts';
import type { PlatformMiddleware } from '../../../spec/platform-middleware.ts';
import type { MiddlewareType, NatsRights } from '../manifest/types.ts';
import type { ProvisionPlan } from '../provision.ts';

/** The kinds whose server is shared between apps. */
export type ServerType = Exclude<MiddlewareType, 'redis'>;
export type Server<Type extends ServerType = ServerType> = NonNullable<PlatformMiddleware[Type]>;

/** A database, bucket, virtual host, index or subject, by its real name. */
export type Store = {
  /** A bucket's or an index's may end in `*`, for all that the app makes under that prefix. */
  name: string;
  extensions?: string[];
  scripts?: string[];
  rights?: SubjectRights;
};

export type SubjectRights = Pick<NatsRights, 'pub' | 'sub'> & {
  /** The apps that it is offered to. Absent if the subject is another app's. */
  exports?: { appName: string; pub: boolean; sub: boolean }[];
};

/** What one app wants on one server. It holds no secret. */
export type Claim = {
  type: ServerType;
  account: string;
  /** Left on the server, to tell what is this app's from what merely has the same name. */
  mark: string;
  /** Which of the App's secrets is the password. */
  passwordKey: string;
  app: { name: string; owner: string; domain: string; shared: boolean };
  stores: Store[];
};

export interface Login {
  username: string;
  password: string;
}

/** One operation's way to a server. */
export interface Link<Type extends ServerType = ServerType> {
  claim: Claim;
  server: Server<Type>;
  /** Already resolved and vetted, or the near end of a port-forward. */
  address: { host: string; port: number };
  /** The server's own host and port. */
  authority: string;
  tls: { ca: string | undefined; serverName: string } | undefined;
  /** The app's. */
  password: string;
  readAdmin(): Promise<Login>;
  kube: Kube;
  /** The Platform's. */
  namespace: string;
  /** Aborted once the operation ends, however it does. */
  signal: AbortSignal;
  /** Runs `close` when the operation ends. */
  atEnd(close: () => unknown): void;
}

/** What the server has now. The server alone says what is whose. */
export interface Holdings {
  /** `outdated` is the app's and open, but with another password or other rights. */
  account: 'absent' | 'foreign' | 'locked' | 'outdated' | 'ready';
  /** The stores granted to the app, whether they exist or not. */
  own: string[];
  /** Those of them that `addStore` has yet to complete. */
  unfinished?: string[];
  /** The stores that exist, whoever has them. */
  existing: string[];
}

/** A server, for one claim. Each write may be cut short and repeated. */
export interface Driver {
  inspect(): Promise<Holdings>;
  /** Creates or unlocks the account, and sets its password. */
  openAccount(): Promise<unknown>;
  /** Stops logins, and keeps what tells that the stores are the app's. */
  lockAccount(): Promise<unknown>;
  dropAccount(): Promise<unknown>;
  /** Makes it the app's no later than it makes it exist. */
  addStore(name: string, exists: boolean): Promise<unknown>;
  deleteStore(name: string): Promise<unknown>;
  /** Where a grant outlives its store. */
  revoke?(name: string): Promise<unknown>;
  /** What the stores need once they exist. `existing` are those that do. Throws if it cannot be had. */
  planContents?(existing: readonly string[]): Promise<ProvisionPlan>;
  fillContents?(): Promise<unknown>;
  undoContents?(existing: readonly string[], created: readonly string[]): Promise<unknown>;
}

export type Connect<Type extends ServerType> = (link: Link<Type>) => Promise<Driver>;

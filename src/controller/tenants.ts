import type { Failure } from '../graph/converge.ts';
import { isBuiltIn } from '../kube/refs.ts';
import { missingRightIn, qualifiedResource } from '../kube/refusals.ts';
import type { Kube } from '../kube/types.ts';
import { Session } from '../release/session.ts';
import type { RenderPool } from './render/pool.ts';

/** A session for each identity that is at work, so that its releases share reads and watches, and no one else's do. */
export class Tenants {
  readonly #kube: Kube;
  readonly #pool: RenderPool;
  readonly #open = new Map<string | undefined, { session: Session; users: number }>();

  constructor(kube: Kube, pool: RenderPool) {
    this.#kube = kube;
    this.#pool = pool;
  }

  /** An undefined user is the controller itself. */
  async as<T>(user: string | undefined, work: (session: Session) => Promise<T>): Promise<T> {
    let entry = this.#open.get(user);
    if (!entry) {
      // A tenant can name any number of accounts, so its share of the renderers goes by its namespace.
      const renderer = this.#pool.rendererFor(user?.split(':')[2] ?? '');
      entry = {
        session: new Session(user === undefined ? this.#kube : this.#kube.impersonate(user), renderer),
        users: 0,
      };
      this.#open.set(user, entry);
    }
    entry.users++;
    try {
      return await work(entry.session);
    } finally {
      if (--entry.users === 0) {
        this.#open.delete(user);
        entry.session.close();
      }
    }
  }
}

/** Turns a tenant's lack of rights into the failure `forbidden`, with the commands that grant them. */
export function explainRefusal(failure: Failure, user: string | undefined): Failure {
  // A refusal reaches the controller as text, masked.
  const right = missingRightIn(failure.message);
  const [, home, account] = /^system:serviceaccount:([^:]+):(.+)/.exec(user ?? '') ?? [];
  if (!right || !account || right.user !== user) return failure;
  const { resource, group, namespace } = right;
  // The role `admin` leaves out quotas, limits and custom resources.
  const isAdminEnough = namespace && isBuiltIn(`${group}/v1`) && !/^(resourcequotas|limitranges)$/.test(resource);
  const role = isAdminEnough ? 'admin' : `davit-${resource.replace('/', '-')}`;
  const qualified = qualifiedResource(right);
  const bind = namespace ? `rolebinding --namespace=${namespace}` : 'clusterrolebinding';
  const commands = [
    ...(isAdminEnough
      ? []
      : [
          `kubectl create clusterrole ${role} --verb=get,list,watch,create,update,patch,delete --resource=${qualified}`,
        ]),
    `kubectl create ${bind} ${role}-${home}-${account} --clusterrole=${role} --serviceaccount=${home}:${account}`,
  ];
  const binding = namespace ? 'RoleBinding' : 'ClusterRoleBinding';
  const hint = [`It is deployed as the service account ${home}/${account}, which needs a ${binding}:`, ...commands];
  // The client's own advice is for the command line.
  const message = failure.message.replace(/\n\s*Ask an administrator of the cluster.*/g, '');
  return { code: 'forbidden', message, hint: hint.join('\n  ') };
}

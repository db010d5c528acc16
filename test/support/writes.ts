import { connect } from '../../src/kube/connect.ts';
import type { Kube } from '../../src/kube/types.ts';
import { openProxy } from './releases.ts';

/** What `work` gives, and each write that it makes with the client that it is handed, as `METHOD path`. */
export async function writesOf<T>(work: (client: Kube) => Promise<T>): Promise<{ result: T; writes: string[] }> {
  const proxy = await openProxy();
  const client = await connect({ kubeconfig: proxy.kubeconfig, env: {} });
  const result = await work(client).finally(() => client.close());
  return { result, writes: proxy.writes().map(({ method, path }) => `${method} ${path}`) };
}

import type { AddressInfo } from 'node:net';
import { createLimiter } from '../../base/limit.ts';
import { connect } from '../../kube/connect.ts';
import { sandboxFolder } from '../folder.ts';
import type { KubeletContext } from './follow.ts';
import { followLoadBalancers } from './load-balancers.ts';
import { serveLogs } from './logs.ts';
import { followNamespaces } from './namespaces.ts';
import { registerNode } from './node.ts';
import { Pods } from './pods.ts';

interface KubeletOptions {
  directory: string;
  signal: AbortSignal;
  log: (text: string) => void;
  onReady: () => void;
}

/** Stands in for a node, a scheduler, a storage provisioner and a load balancer, until the signal aborts. */
export async function runKubelet({ directory, signal, log, onReady }: KubeletOptions): Promise<void> {
  const folder = sandboxFolder(directory);
  const kube = await connect({ kubeconfig: folder.kubeconfig, env: {} });
  const server = await serveLogs(kube, folder);
  const ended = new AbortController();
  try {
    await registerNode(kube, (server.address() as AddressInfo).port);
    await new Promise<void>((resolve, reject) => {
      const context: KubeletContext = {
        kube,
        signal: AbortSignal.any([signal, ended.signal]),
        limit: createLimiter(16),
        log,
        keep: (watch) => void watch.then(resolve, reject),
      };
      const started = [new Pods(context).start(), followLoadBalancers(context), followNamespaces(context)];
      Promise.all(started).then(onReady, reject);
    });
  } finally {
    ended.abort();
    server.close().closeAllConnections();
    kube.close();
  }
}

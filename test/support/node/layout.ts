import { join } from 'node:path';
import type { Hierarchy } from './cgroups.ts';

/** These addresses exist only inside the node's network namespace. */
export const network = {
  nodeAddress: '10.244.0.1',
  podRange: '10.244.0.0/24',
  serviceRange: '10.96.0.0/16',
  apiServiceAddress: '10.96.0.1',
};

export const nodeName = 'node';
export const cniPlugins = '/usr/lib/cni';

/** What the test's process tells the one that boots the node. */
export interface BootPlan {
  directory: string;
  hierarchies: Hierarchy[];
  /** The test's own namespaces, by kind, in which nothing may be changed. */
  outerNamespaces: Record<string, string>;
  programs: Record<'kubelet' | 'kube-proxy' | 'kube-scheduler', string>;
}

export const containerdSocket = (directory: string) => join(directory, 'containerd.sock');
export const controlPlaneDirectory = (directory: string) => join(directory, 'control-plane');

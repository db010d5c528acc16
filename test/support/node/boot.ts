// Runs inside the node's namespaces. The programs that it starts end with the namespaces.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describeError } from '../../../src/base/error.ts';
import {
  answers,
  type Flags,
  goCommand,
  startControlPlane,
  waitForControllers,
} from '../../../src/sandbox/control-plane.ts';
import { claimFolder, type SandboxFolder, sandboxFolder } from '../../../src/sandbox/folder.ts';
import { Supervisor } from '../../../src/sandbox/supervisor.ts';
import { imageNames } from './images.ts';
import { isolate } from './isolate.ts';
import { type BootPlan, cniPlugins, containerdSocket, controlPlaneDirectory, network, nodeName } from './layout.ts';

function writeConfig(file: string, content: string | object): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}

function containerdFlags(directory: string): Flags {
  const ipam = { type: 'host-local', subnet: network.podRange, routes: [{ dst: '0.0.0.0/0' }] };
  const plugins = [{ type: 'bridge', bridge: 'cni0', isGateway: true, hairpinMode: true, ipam }];
  writeConfig(join(directory, 'cni/pods.conflist'), { cniVersion: '1.0.0', name: 'pods', plugins });
  const config = `
    version = 2
    disabled_plugins = ["io.containerd.internal.v1.opt"]
    [grpc]
    address = ${JSON.stringify(containerdSocket(directory))}
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${imageNames.pause}"
    restrict_oom_score_adj = true
    disable_apparmor = true
    [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "${cniPlugins}"
    conf_dir = ${JSON.stringify(join(directory, 'cni'))}
  `;
  return { config: writeConfig(join(directory, 'containerd.toml'), config) };
}

function kubeletFlags(directory: string, folder: SandboxFolder): Flags {
  const config = writeConfig(join(directory, 'kubelet.json'), {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${containerdSocket(directory)}`,
    cgroupDriver: 'cgroupfs',
    failSwapOn: false,
    oomScoreAdj: 0,
    resolvConf: '',
    volumePluginDir: join(directory, 'volume-plugins'),
    // An image that was collected could not be pulled again.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
    tlsCertFile: folder.certificate,
    tlsPrivateKeyFile: folder.key,
    authentication: { x509: { clientCAFile: folder.certificate }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    nodeStatusUpdateFrequency: '2s',
    featureGates: { KubeletCrashLoopBackOffMax: true },
    crashLoopBackOff: { maxContainerRestartPeriod: '2s' },
  });
  return { config, kubeconfig: folder.kubeconfig, 'node-ip': network.nodeAddress, 'hostname-override': nodeName };
}

function proxyFlags(folder: SandboxFolder): Flags {
  return {
    kubeconfig: folder.kubeconfig,
    'hostname-override': nodeName,
    'proxy-mode': 'iptables',
    'cluster-cidr': network.podRange,
    // Zero leaves each of these as the machine has it.
    'conntrack-max-per-core': 0,
    'conntrack-tcp-timeout-established': 0,
    'conntrack-tcp-timeout-close-wait': 0,
    'oom-score-adj': 0,
  };
}

async function boot(plan: BootPlan): Promise<void> {
  const { directory, programs } = plan;
  isolate(plan);
  const folder = sandboxFolder(controlPlaneDirectory(directory));
  claimFolder(folder);
  const supervisor = new Supervisor(folder);
  const start = (name: string, file: string, flags: Flags) =>
    supervisor.start(name, goCommand(file, flags, process.env.PATH));

  await start('containerd', 'containerd', containerdFlags(directory));
  const access = await startControlPlane(supervisor, {
    env: process.env,
    addresses: [network.nodeAddress, network.apiServiceAddress],
    apiServerFlags: {
      'bind-address': '0.0.0.0',
      'advertise-address': network.nodeAddress,
      'endpoint-reconciler-type': 'lease',
      'service-cluster-ip-range': network.serviceRange,
      'disable-admission-plugins': 'TaintNodesByCondition',
    },
  });
  const scheduling = { kubeconfig: folder.kubeconfig, 'leader-elect': false, 'secure-port': 0 };
  await start('kube-scheduler', programs['kube-scheduler'], scheduling);
  await supervisor.waitFor('containerd', () => existsSync(containerdSocket(directory)));
  await start('kubelet', programs.kubelet, kubeletFlags(directory, folder));
  await supervisor.waitFor('kubelet', () => answers(access, `/api/v1/nodes/${nodeName}`));
  await start('kube-proxy', programs['kube-proxy'], proxyFlags(folder));
  await waitForControllers(supervisor, access);
  const throughService = { ...access, server: `https://${network.apiServiceAddress}` };
  await supervisor.waitFor('kube-proxy', () => answers(throughService, '/readyz'));
}

await boot(JSON.parse(process.argv[2] as string)).catch((error) => {
  console.error(describeError(error));
  process.exitCode = 1;
});

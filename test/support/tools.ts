import { etcdProgram, kubernetesProgram, type Program } from '../../src/sandbox/programs/catalogue.ts';
import { resolveProgram } from '../../src/sandbox/programs/resolve.ts';

const exactly = (version: string) => new RegExp(`(^|[\\sv])${version.replaceAll('.', '\\.')}(\\+|\\s|$)`);

function helm(version: string): Program {
  return {
    executable: 'helm',
    versionCheck: { args: ['version', '--short'], expected: exactly(version) },
    condaPackage: `kubernetes-helm=${version}`,
    release(architecture) {
      const url = `https://get.helm.sh/helm-v${version}-linux-${architecture}.tar.gz`;
      return { url, checksumUrl: `${url}.sha256sum`, member: `linux-${architecture}/helm` };
    },
  };
}

function fromGitHub(executable: string, repository: string, version: string): Program {
  const stem = `https://github.com/${repository}/releases/download/v${version}/${executable}_${version}`;
  return {
    executable,
    versionCheck: { args: ['--version'], expected: exactly(version) },
    condaPackage: `${executable}=${version}`,
    release: (architecture) => ({
      url: `${stem}_linux_${architecture}.tar.gz`,
      checksumUrl: `${stem}_checksums.txt`,
      member: executable,
    }),
  };
}

const traefikVersion = '3.7.1';

const tools = {
  helm: helm('4.2.0'),
  helm3: helm('3.19.0'),
  helmfile: fromGitHub('helmfile', 'helmfile/helmfile', '1.5.2'),
  flux: fromGitHub('flux', 'fluxcd/flux2', '2.8.8'),
  kubectl: {
    ...kubernetesProgram('kubectl', 'client'),
    // kubectl supports servers one minor version to either side.
    versionCheck: { args: ['version', '--client'], expected: /Client Version: v1\.3[345]\./ },
  },
  traefik: {
    executable: 'traefik',
    versionCheck: { args: ['version'], expected: exactly(traefikVersion) },
    condaPackage: `traefik=${traefikVersion}`,
    release(architecture) {
      const stem = `https://github.com/traefik/traefik/releases/download/v${traefikVersion}/traefik_v${traefikVersion}`;
      return { url: `${stem}_linux_${architecture}.tar.gz`, checksumUrl: `${stem}_checksums.txt`, member: 'traefik' };
    },
  },
  etcd: etcdProgram,
  'kube-apiserver': kubernetesProgram('kube-apiserver'),
  'kube-controller-manager': kubernetesProgram('kube-controller-manager'),
  'kube-scheduler': kubernetesProgram('kube-scheduler'),
  'kube-proxy': kubernetesProgram('kube-proxy'),
  kubelet: kubernetesProgram('kubelet'),
} satisfies Record<string, Program>;

export type ToolName = keyof typeof tools;

const resolved = new Map<ToolName, Promise<string>>();

/** The path of a program that tests and benchmarks run. The first use on a machine may install it. */
export function toolPath(name: ToolName): Promise<string> {
  let path = resolved.get(name);
  if (!path) {
    path = resolveProgram(tools[name], { env: process.env, onProgress: (text) => console.error(text) });
    resolved.set(name, path);
  }
  return path;
}

/** A download of the program's makers, for Linux. `architecture` is in Go's spelling. */
type ReleaseLocator = (architecture: string) => {
  url: string;
  /** A file with the SHA-256 of the download: the digest alone, or lines of digest and file name. */
  checksumUrl: string;
  /** The program's path inside the download, if that is a tar archive. */
  member?: string;
};

/** A program, and the places that it can be had from. */
export interface Program {
  executable: string;
  /** A copy on PATH is used only if its answer to `args` matches. Without this, any copy will do. */
  versionCheck?: { args: string[]; expected: RegExp };
  /** conda-forge's `package=version`. Programs of one package share an installation. */
  condaPackage: string;
  release: ReleaseLocator;
}

export const goArchitecture = process.arch === 'x64' ? 'amd64' : process.arch;

const kubernetesVersion = '1.34.3';
const etcdRelease = 'v3.6.5';

export function kubernetesProgram(executable: string, part: 'server' | 'client' = 'server'): Program {
  return {
    executable,
    condaPackage: `kubernetes-${part}=${kubernetesVersion}`,
    release(architecture) {
      const url = `https://dl.k8s.io/release/v${kubernetesVersion}/bin/linux/${architecture}/${executable}`;
      return { url, checksumUrl: `${url}.sha256` };
    },
  };
}

export const etcdProgram: Program = {
  executable: 'etcd',
  condaPackage: 'etcd>=3.4.16',
  release(architecture) {
    const folder = `https://github.com/etcd-io/etcd/releases/download/${etcdRelease}`;
    const name = `etcd-${etcdRelease}-linux-${architecture}`;
    return { url: `${folder}/${name}.tar.gz`, checksumUrl: `${folder}/SHA256SUMS`, member: `${name}/etcd` };
  },
};

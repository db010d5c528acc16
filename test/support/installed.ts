import { execFileSync } from 'node:child_process';
import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { resolveProgram } from '../../src/sandbox/programs/resolve.ts';
import { writeFolder } from './cluster.ts';
import { type ProcessOptions, startProcess, succeed } from './process.ts';

export const root = resolve(import.meta.dirname, '../..');

/** The working tree as it is now, committed to a new repository, without what a clone would lack. */
export function cloneOfWorkingTree(): string {
  const folder = writeFolder();
  cpSync(root, folder, {
    recursive: true,
    filter: (path) => !['.git', 'node_modules', 'dist'].includes(basename(path)),
  });
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const words of ['init -q', 'add -A', 'commit -qm copy'])
    execFileSync('git', [...identity, ...words.split(' ')], { cwd: folder });
  return folder;
}

function nodePath(version: string): Promise<string> {
  const major = version.split('.')[0];
  return resolveProgram(
    {
      executable: 'node',
      versionCheck: { args: ['--version'], expected: new RegExp(`^v${major}\\.`) },
      condaPackage: `nodejs=${major}`,
      release(architecture) {
        const name = `node-v${version}-linux-${architecture.replace('amd64', 'x64')}`;
        const folder = `https://nodejs.org/dist/v${version}`;
        return { url: `${folder}/${name}.tar.gz`, checksumUrl: `${folder}/SHASUMS256.txt`, member: `${name}/bin/node` };
      },
    },
    { env: process.env, onProgress: (text) => console.error(text) },
  );
}

export interface Toolchain {
  /** Starts with a folder that has this `node` and this `npm`. */
  PATH: string;
  npm: (args: string[], options?: ProcessOptions) => Promise<string>;
}

/** `nodeVersion` is fetched only if neither the PATH nor conda-forge has its major version. */
export async function toolchain(nodeVersion: string, npmMajor: number): Promise<Toolchain> {
  const folder = writeFolder();
  // `npm test` describes this checkout in variables, and puts its tools on the PATH. A user's shell has neither.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)/.test(name),
  );
  const outer = process.env.PATH?.split(':').filter((entry) => !entry.includes('node_modules'));
  const PATH = [folder, ...(outer ?? [])].join(':');
  const env = { ...Object.fromEntries(inherited), NODE_PATH: undefined, PATH };
  const npm: Toolchain['npm'] = (args, options) =>
    succeed(startProcess('npm', ['--no-audit', '--no-fund', '--prefer-offline', ...args], { ...options, env }).result);
  writeFileSync(join(folder, 'package.json'), '{}');
  await npm(['install', `npm@${npmMajor}`], { cwd: folder });
  symlinkSync(join(folder, 'node_modules/npm/bin/npm-cli.js'), join(folder, 'npm'));
  symlinkSync(await nodePath(nodeVersion), join(folder, 'node'));
  return { PATH, npm };
}

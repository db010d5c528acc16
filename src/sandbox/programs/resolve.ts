import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { cacheDirectory, type Environment } from '../../base/directories.ts';
import { DavitError, messageOf } from '../../base/error.ts';
import type { Program } from './catalogue.ts';
import { downloadRelease } from './download.ts';

export interface ResolveOptions {
  env: Environment;
  signal?: AbortSignal;
  /** Told before an installation starts, since that can take a minute. */
  onProgress?: (text: string) => void;
}

interface Supplier {
  name: string;
  /** Where its installation lives under the cache. */
  folder: string;
  /** Undefined if this machine cannot use the supplier. */
  install: ((prefix: string) => Promise<void>) | undefined;
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

export function findOnPath(executable: string, env: Environment): string[] {
  const folders = new Set(env.PATH?.split(delimiter).filter(isAbsolute));
  return [...folders].map((folder) => join(folder, executable)).filter(isExecutable);
}

async function hasRightVersion(file: string, { versionCheck }: Program, options: ResolveOptions): Promise<boolean> {
  if (!versionCheck) return true;
  return promisify(execFile)(file, versionCheck.args, { env: options.env, signal: options.signal }).then(
    ({ stdout }) => versionCheck.expected.test(stdout),
    () => false,
  );
}

async function installWithConda(client: string, spec: string, prefix: string, options: ResolveOptions): Promise<void> {
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec];
  try {
    await promisify(execFile)(client, args, { env: options.env, signal: options.signal });
  } catch (error) {
    const { stderr = '', stdout = '' } = error as { stderr?: string; stdout?: string };
    throw new Error((stderr.trim() || stdout.trim() || messageOf(error)).split('\n').slice(-6).join('\n    '));
  }
}

function suppliersOf(program: Program, options: ResolveOptions): Supplier[] {
  const [client] = ['micromamba', 'mamba', 'conda'].flatMap((name) => findOnPath(name, options.env));
  const label = program.condaPackage.replace(/[^\w.]+/g, '-');
  return [
    {
      name: 'conda-forge',
      folder: label,
      install: client ? (prefix) => installWithConda(client, program.condaPackage, prefix, options) : undefined,
    },
    {
      name: "its makers' release",
      folder: `${label}-${program.executable}`,
      install: process.platform === 'linux' ? (prefix) => downloadRelease(program, prefix, options.signal) : undefined,
    },
  ];
}

/** Installs beside the target and renames, so that other processes see all of an installation or none of it. */
async function installAtomically(
  target: string,
  executable: string,
  install: (prefix: string) => Promise<void>,
): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const draft = await mkdtemp(`${target}.draft-`);
  try {
    const prefix = join(draft, 'prefix');
    await install(prefix);
    if (!isExecutable(join(prefix, 'bin', executable))) throw new Error(`the package holds no ${executable}`);
    await rename(prefix, target).catch(async () => {
      // Either another process finished first, or what is there has lost its program.
      if (isExecutable(join(target, 'bin', executable))) return;
      await rename(target, join(draft, 'damaged'));
      await rename(prefix, target);
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** The path of a program: from PATH, else from conda-forge, else from its makers. Installations are cached. */
export async function resolveProgram(program: Program, options: ResolveOptions): Promise<string> {
  const { executable } = program;
  const cache = join(cacheDirectory(options.env), 'programs');
  const suppliers = suppliersOf(program, options);
  const pathIn = ({ folder }: Supplier): string => join(cache, folder, 'bin', executable);
  const cached = suppliers.map(pathIn).find(isExecutable);
  // Where the version is fixed the cached copy is as good as any, and spares running each one on PATH.
  if (cached && program.versionCheck) return cached;
  for (const file of findOnPath(executable, options.env)) {
    if (await hasRightVersion(file, program, options)) return file;
  }
  if (cached) return cached;

  const failures: string[] = [];
  for (const supplier of suppliers) {
    if (!supplier.install) continue;
    options.signal?.throwIfAborted();
    options.onProgress?.(`Installing ${executable} from ${supplier.name} into ${cache}`);
    try {
      await installAtomically(join(cache, supplier.folder), executable, supplier.install);
      return pathIn(supplier);
    } catch (error) {
      options.signal?.throwIfAborted();
      failures.push(`\n  from ${supplier.name}: ${messageOf(error)}`);
    }
  }
  throw new DavitError(
    'program-not-found',
    `${executable} (${program.condaPackage}) is not on PATH and could not be installed${failures.join('')}`,
    { hint: `Put ${executable} on PATH, or install micromamba, mamba or conda so that Davit can fetch it.` },
  );
}

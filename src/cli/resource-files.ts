import { readdir, readFile, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { DavitError, messageOf } from '../base/error.ts';
import { mapLimited } from '../base/limit.ts';
import {
  type DeclaredResource,
  duplicateFaults,
  looksLikeResources,
  parseResources,
  ResourceError,
} from '../spec/resources.ts';

export interface FileResource extends DeclaredResource {
  /** The absolute folder that the resource's relative paths start from. */
  directory: string;
}

interface ResourceFile {
  /** As the user would name it. */
  name: string;
  /** The same for every way to name the file. */
  identity: string;
  directory: string;
  content: Buffer;
  /** The user named only its folder, so it may be something other than resources. */
  found?: boolean;
}

const readConcurrency = 16;

async function reading<T>(path: string, read: (path: string) => Promise<T>): Promise<T> {
  try {
    return await read(path);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const reason = missing ? 'there is no such file or folder' : messageOf(error);
    throw new DavitError('unreadable-file', `cannot read ${path}: ${reason}`, { cause: error });
  }
}

async function loadFile(name: string, directory: string): Promise<ResourceFile> {
  return { name, identity: resolve(name), directory, content: await reading(name, (path) => readFile(path)) };
}

/** Like kubectl, this stays out of subfolders, which is where charts are kept. */
async function loadFolder(folder: string): Promise<ResourceFile[]> {
  const names = (await reading(folder, (path) => readdir(path))).filter((name) =>
    /^[^.].*\.(ya?ml|json)$/is.test(name),
  );
  const files = await mapLimited(names.sort(), readConcurrency, async (name) => {
    const path = join(folder, name);
    if (!(await reading(path, stat)).isFile()) return [];
    return [{ ...(await loadFile(path, resolve(folder))), found: true }];
  });
  return files.flat();
}

async function load(path: string): Promise<ResourceFile[]> {
  if (path === '-')
    return [{ name: 'stdin', identity: path, directory: resolve(), content: await buffer(process.stdin) }];
  const entry = await reading(path, stat);
  if (entry.isDirectory()) return loadFolder(path);
  // A pipe, as from `-f <(envsubst < releases.yaml)`, has no folder of its own.
  return [await loadFile(path, entry.isFile() && !path.startsWith('/dev/') ? dirname(resolve(path)) : resolve())];
}

function valuesFilesOf({ resource, directory }: FileResource): string[] {
  const releases = resource.kind === 'Stack' ? resource.spec.releases : [resource.spec];
  return releases
    .flatMap(({ valuesFrom }) => valuesFrom)
    .flatMap(({ file }) => (file === undefined ? [] : [resolve(directory, file)]));
}

/** The resources that `-f` names, in order. Each path is a file, a folder, or `-` for standard input. */
export async function readResourceFiles(paths: readonly string[]): Promise<FileResource[]> {
  const resources: FileResource[] = [];
  const refused: { file: ResourceFile; faults: readonly string[] }[] = [];
  const taken = new Set<string>();
  const take = (file: ResourceFile): void => {
    if (taken.has(file.identity)) return;
    try {
      if (file.found && !looksLikeResources(file.content, file.name)) return;
      for (const declared of parseResources(file.content, file.name))
        resources.push({ ...declared, directory: file.directory });
    } catch (error) {
      if (!(error instanceof DavitError)) throw error;
      refused.push({ file, faults: error instanceof ResourceError ? error.faults : [error.message] });
    }
    taken.add(file.identity);
  };

  const emptyFolders: string[] = [];
  for (const path of new Set(paths)) {
    const files = await load(path);
    files.forEach(take);
    if (!files.some(({ identity }) => taken.has(identity)))
      emptyFolders.push(`${path} holds no resources in its .yaml, .yml and .json files; subfolders are not searched`);
  }

  // A file that a resource takes its values from is a values file, whatever it looks like.
  const valuesFiles = new Set(resources.flatMap(valuesFilesOf));
  const faults = [
    ...refused.flatMap(({ file, faults }) => (file.found && valuesFiles.has(file.identity) ? [] : faults)),
    ...emptyFolders,
    ...duplicateFaults(resources),
  ];
  if (faults.length > 0) throw new ResourceError(faults);
  return resources;
}

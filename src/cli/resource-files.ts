import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { DavitError, messageOf } from '../base/error.ts';
import { mapLimited } from '../base/limit.ts';
import type { Json } from '../base/json.ts';
import type { ImportContext } from '../importers/foreign-object.ts';
import { formatOf } from '../importers/formats.ts';
import type { Imported } from '../importers/import.ts';
import type { Declared } from '../kinds/declared.ts';
import {
  type DeclaredResource,
  declaredIn,
  duplicateFaults,
  type FileDocument,
  foreignGroupOf,
  formatRemarks,
  looksLikeResources,
  type Remark,
  ResourceError,
  readDocuments,
} from '../spec/resources.ts';
import { printWarning } from './output/style.ts';

export interface FileResource extends DeclaredResource, Declared {
  /** The resource without its defaults, as the user or an importer wrote it. */
  written: Json;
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
  if (resource.kind === 'Catalog' || resource.kind === 'Platform' || resource.kind === 'App') return [];
  const releases = resource.kind === 'Stack' ? resource.spec.releases : [resource.spec];
  return releases
    .flatMap(({ valuesFrom }) => valuesFrom)
    .flatMap(({ file }) => (file === undefined ? [] : [resolve(directory, file)]));
}

interface Reading {
  file: ResourceFile;
  documents: FileDocument[];
  /** Why the file has no documents. */
  faults: readonly string[];
}

/** Undefined for a file in a folder that holds something other than resources. */
function read(file: ResourceFile): Reading | undefined {
  try {
    if (file.found && !looksLikeResources(file.content, file.name)) return undefined;
    return { file, documents: readDocuments(file.content, file.name), faults: [] };
  } catch (error) {
    if (!(error instanceof DavitError)) throw error;
    return { file, documents: [], faults: error instanceof ResourceError ? error.faults : [error.message] };
  }
}

/** Other objects are tolerated only beside those of a tool that we read, since they usually lie in the same files. */
async function importForeign(
  documents: readonly FileDocument[],
  context: ImportContext,
): Promise<Imported | undefined> {
  if (!documents.some(({ content }) => formatOf(content))) return undefined;
  const { importDocuments } = await import('../importers/import.ts');
  return importDocuments(
    documents.filter(({ content }) => foreignGroupOf(content) !== undefined),
    context,
  );
}

function kustomizationWarnings(files: readonly ResourceFile[]): string[] {
  return files
    .filter(({ found, name }) => found && /^kustomization\.ya?ml$/.test(basename(name)))
    .map(
      ({ name }) => `${name} is not run; for its namespace and patches, pipe in \`kubectl kustomize ${dirname(name)}\``,
    );
}

interface ReadingOptions extends Pick<ImportContext, 'chosenNamespace'> {
  /** The namespace that the command works in. */
  namespace?: () => string | undefined;
  warn?: (warning: string) => void;
}

/**
 * The resources that `-f` names, in order, with those of other tools converted. Each path is a file, a folder, or `-`
 * for standard input.
 */
export async function readResourceFiles(
  paths: readonly string[],
  { namespace, chosenNamespace, warn = printWarning }: ReadingOptions = {},
): Promise<FileResource[]> {
  const readings = new Map<string, Reading>();
  const everyFile: ResourceFile[] = [];
  const emptyFolders: string[] = [];
  for (const path of new Set(paths)) {
    const files = await load(path);
    everyFile.push(...files);
    for (const file of files) {
      const reading = readings.get(file.identity) ?? read(file);
      if (reading) readings.set(file.identity, reading);
    }
    if (!files.some(({ identity }) => readings.has(identity)))
      emptyFolders.push(`${path} holds no resources in its .yaml, .yml and .json files; subfolders are not searched`);
  }

  const imported = await importForeign(
    [...readings.values()].flatMap(({ documents }) => documents),
    { defaultNamespace: () => namespace?.() ?? 'default', chosenNamespace },
  );
  const resources: FileResource[] = [];
  for (const reading of readings.values()) {
    const { directory } = reading.file;
    const remarks: Remark[] = [];
    for (const document of reading.documents) {
      const converted = imported?.converted.get(document);
      if (converted) resources.push({ ...converted, directory, objects: imported?.data });
      else if (!imported || foreignGroupOf(document.content) === undefined)
        for (const declared of declaredIn(document, remarks))
          resources.push({ ...declared, directory, written: document.content });
    }
    reading.faults = [...reading.faults, ...formatRemarks(remarks)];
  }

  // A file that a resource takes its values from is a values file, whatever it looks like.
  const valuesFiles = new Set(resources.flatMap(valuesFilesOf));
  const faults = [
    ...[...readings.values()].flatMap(({ file, faults }) =>
      file.found && valuesFiles.has(file.identity) ? [] : faults,
    ),
    ...(imported?.faults ?? []),
    ...emptyFolders,
    ...duplicateFaults(resources),
  ];
  if (faults.length > 0) throw new ResourceError(faults);
  if (imported) for (const warning of [...kustomizationWarnings(everyFile), ...imported.warnings]) warn(warning);
  if (resources.length === 0) throw new ResourceError([`nothing in ${paths.join(', ')} declares a release`]);
  return resources;
}

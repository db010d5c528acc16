import { join } from 'node:path';
import { type Environment, homeDirectory } from '../base/directories.ts';
import { DavitError } from '../base/error.ts';
import { valueAt } from '../base/json.ts';
import { fieldText } from '../go/yaml/field-text.ts';
import { readYaml } from '../go/yaml/read.ts';
import type { HelmPaths, LoadOptions } from './types.ts';
import { isUnder } from './url.ts';
import { readTlsFiles, readUserFileIfPresent } from './user-files.ts';

/** An entry of `repositories.yaml`, as `helm repo add` writes it. */
export interface SavedRepository {
  name: string;
  url: string;
  readOptions(): LoadOptions;
}

export function resolveHelmPaths(env: Environment, given: HelmPaths = {}): Required<HelmPaths> {
  const home = homeDirectory(env);
  const mac = process.platform === 'darwin';
  const config =
    env.HELM_CONFIG_HOME || join(env.XDG_CONFIG_HOME || join(home, mac ? 'Library/Preferences' : '.config'), 'helm');
  const cache =
    env.HELM_CACHE_HOME || join(env.XDG_CACHE_HOME || join(home, mac ? 'Library/Caches' : '.cache'), 'helm');
  return {
    repositoryConfig: given.repositoryConfig || env.HELM_REPOSITORY_CONFIG || join(config, 'repositories.yaml'),
    registryConfig: given.registryConfig || env.HELM_REGISTRY_CONFIG || join(config, 'registry/config.json'),
    repositoryCache: given.repositoryCache || env.HELM_REPOSITORY_CACHE || join(cache, 'repository'),
  };
}

export function readSavedRepositories(file: string): SavedRepository[] {
  const data = readUserFileIfPresent(file, "Helm's repository list");
  const entries = data && valueAt(readYaml(data, { file, exactIntegers: true }), 'repositories');
  return (Array.isArray(entries) ? entries : []).map((entry) => {
    const text = (key: string): string | undefined => fieldText(valueAt(entry, key));
    return {
      name: text('name') ?? '',
      url: text('url') ?? '',
      readOptions: () => ({
        credentials: {
          username: text('username'),
          password: text('password'),
          ...readTlsFiles({ caFile: text('caFile'), certFile: text('certFile'), keyFile: text('keyFile') }),
        },
        insecureSkipTlsVerify: valueAt(entry, 'insecure_skip_tls_verify') === true,
        passCredentials: valueAt(entry, 'pass_credentials_all') === true,
      }),
    };
  });
}

/** The entry that `@name` or `alias:name` stands for; undefined for any other text. */
export function findByAlias(saved: readonly SavedRepository[], reference: string): SavedRepository | undefined {
  const name = /^(?:@|alias:)(.*)$/s.exec(reference)?.[1];
  if (name === undefined) return undefined;
  const found = saved.find((repository) => repository.name === name);
  if (found) return found;
  throw new DavitError('repository-not-found', `repo ${name} not found`, {
    hint: `Give the repository's URL, or add it with "helm repo add ${name} URL". A local chart needs a path that exists.`,
  });
}

/** The entry with the longest URL that `url` lies under. */
export function findByUrl(saved: readonly SavedRepository[], url: URL): SavedRepository | undefined {
  const pathLength = (repository: SavedRepository): number => new URL(repository.url).pathname.length;
  return saved
    .filter((repository) => URL.canParse(repository.url) && isUnder(new URL(repository.url), url))
    .sort((a, b) => pathLength(b) - pathLength(a))[0];
}

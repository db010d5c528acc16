import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { DavitError } from '../base/error.ts';
import type { ChartSource } from './types.ts';
import { describeUrlText } from './url.ts';

/** Splits `oci://host/path/name[:tag][@digest]` into a source. `version` may stand in for the tag. */
export function registrySource(reference: string, version?: string): Extract<ChartSource, { repository: string }> {
  const match = /^(oci:\/\/[^/]+(?:\/.+)?)\/([^/:@]+)(?::([^/@]+))?(?:@([^/@]+))?\/?$/.exec(reference);
  if (!match)
    throw new DavitError('invalid-source', `${describeUrlText(reference)} does not name a chart in a registry`, {
      hint: 'Write it as oci://host/path/name, with :version or @sha256:… after it if you like.',
    });
  const [, repository = '', name = '', tag, digest] = match;
  if (tag && version && tag !== version)
    throw new DavitError('invalid-source', `chart reference and version mismatch: ${version} is not ${tag}`);
  return { repository, name, version: [tag ?? version, digest].filter(Boolean).join('@') || undefined };
}

/** What a chart argument means to Helm: a name in `repository`, else a path that exists, a URL, or `repo/name`. */
export function sourceFromArgument(text: string, flags: { repository?: string; version?: string } = {}): ChartSource {
  const argument = text.trim();
  const version = flags.version?.trim() || undefined;
  if (flags.repository) return { repository: flags.repository, name: argument, version };
  if (existsSync(argument) || isAbsolute(argument) || argument.startsWith('.')) return { path: argument };
  if (argument.startsWith('oci://')) return registrySource(argument, version);
  if (argument.includes('://')) return { url: argument };
  const [, repository, name] = /^([^/]+)\/(.+)$/.exec(argument) ?? [];
  if (name) return { repository: `@${repository}`, name, version };
  throw new DavitError('invalid-source', `there is no chart at ${JSON.stringify(argument)}`, {
    hint: 'Give a folder, an archive, a URL, oci://host/path/name, repo/name, or a name with --repo URL.',
  });
}

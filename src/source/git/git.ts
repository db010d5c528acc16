import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DavitError } from '../../base/error.ts';
import { chartFromFiles } from '../../chart/load.ts';
import type { Chart } from '../../chart/types.ts';
import { accessTo } from '../access.ts';
import { confine } from '../confine.ts';
import { loadLocalChart } from '../local.ts';
import { cacheKey, fetchOnce, rememberingPin, type Session } from '../session.ts';
import type { LoadOptions } from '../types.ts';
import { describeUrl, parseUrl } from '../url.ts';
import { pickVersion } from '../versions.ts';
import type { Lease } from './checkout.ts';
import { createScratchRepository, type GitRemote } from './command.ts';

const scpLike = /^(\w[\w.-]*@)?(\w[\w.-]*):(?![:-]|\/\/)([^\s@]+)$/;

/** Only the transports that fetch: git also has some that run a command named in the address. */
export function parseGitRemote(text: string, options: LoadOptions, forTenants: boolean): GitRemote {
  // The others would use the controller's own keys and files.
  const schemes = forTenants ? ['https', 'http'] : ['https', 'http', 'ssh', 'git', 'file'];
  const scp = scpLike.exec(text);
  const spelt = scp ? `ssh://${scp[1] ?? ''}${scp[2]}/${scp[3]}` : isAbsolute(text) ? pathToFileURL(text).href : text;
  const url = parseUrl(spelt, schemes);
  if (/^(-|%2d)/i.test(url.hostname) || (url.protocol === 'ssh:' && /^(-|%2d)/i.test(url.username)))
    throw new DavitError('invalid-source', `${describeUrl(url)}: a git host or user cannot start with a dash`);
  const access = accessTo(url, options);
  const address = new URL(access.url);
  if (url.protocol === 'ssh:') address.username = url.username;
  return { access, address: scp ? text : address.href };
}

/** The commit of each ref that matches a pattern, by the ref's full name. */
async function listRefs(session: Session, remote: GitRemote, patterns: string[]): Promise<Map<string, string>> {
  const repository = await createScratchRepository(session, remote);
  const listing = await repository.remote(['ls-remote'], patterns, session.signal).finally(() => repository.remove());
  return new Map(
    [...listing.matchAll(/^([0-9a-f]{40,64})\t(.*)$/gm)].map(([, commit = '', name = '']) => [name, commit]),
  );
}

/** The ref of the tag that is the newest version in `range`. */
export async function newestTag(session: Session, remote: GitRemote, range: string): Promise<string> {
  const prefix = 'refs/tags/';
  const refs = await listRefs(session, remote, [`${prefix}*`]);
  const tags = [...refs.keys()].map((name) => name.slice(prefix.length));
  return prefix + pickVersion(tags, range, describeUrl(remote.access.url));
}

async function lookUp(session: Session, remote: GitRemote, ref: string): Promise<{ commit: string; pinned: boolean }> {
  const commits = await listRefs(session, remote, [ref, `${ref}^{}`]);
  // Git's own order: a tag wins over a branch of the same name.
  for (const name of [ref, `refs/${ref}`, `refs/tags/${ref}`, `refs/heads/${ref}`]) {
    const commit = commits.get(`${name}^{}`) ?? commits.get(name);
    if (commit) return { commit, pinned: name.startsWith('refs/tags/') };
  }
  if (/^[0-9a-f]{7,}$/.test(ref)) return { commit: ref, pinned: true };
  throw new DavitError('version-not-found', `${describeUrl(remote.access.url)} has no branch, tag or commit ${ref}`);
}

export async function resolveCommit(session: Session, remote: GitRemote, ref = 'HEAD'): Promise<string> {
  if (/^[0-9a-f]{40}$/i.test(ref)) return ref.toLowerCase();
  if (/^$|^[-+]|[\0- \x7f~^:?*[\\]|\.\.|@\{/.test(ref))
    throw new DavitError('invalid-source', `${JSON.stringify(ref)} is not the name of a git branch, tag or commit`);
  const key = cacheKey(remote.access, remote.address, 'ref', ref);
  return (
    await rememberingPin(
      session.cache,
      key,
      () => lookUp(session, remote, ref),
      ({ pinned }) => pinned,
    )
  ).commit;
}

/** The chart in one folder of a commit. Once it is cached, it needs no checkout. */
export async function openGitFolder(
  session: Session,
  { remote, commit, lease }: { remote: GitRemote; commit: string; lease: Lease },
  path: string,
): Promise<Chart> {
  const key = cacheKey(remote.access, remote.address, 'folder', commit, path);
  const packed = await fetchOnce(session.cache, key, async () => {
    const root = await lease.folder();
    try {
      const { raw } = await loadLocalChart(confine(root, path, 'the git repository'), { root });
      return Buffer.from(JSON.stringify(raw.map(({ name, data }) => ({ name, data: data.toString('base64') }))));
    } catch (cause) {
      if (!(cause instanceof DavitError)) throw cause;
      const message = `${describeUrl(remote.access.url)} at ${commit.slice(0, 12)}: ${cause.message.replaceAll(root, '.')}`;
      throw new DavitError(cause.code, message, { hint: cause.hint, cause });
    }
  });
  const files: { name: string; data: string }[] = JSON.parse(packed.toString());
  return chartFromFiles(files.map(({ name, data }) => ({ name, data: Buffer.from(data, 'base64') })));
}

import { mkdir, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { DavitError } from '../../base/error.ts';
import { cacheKey, type Session } from '../session.ts';
import { describeUrl } from '../url.ts';
import { createScratchRepository, type GitRemote, type ScratchRepository } from './command.ts';

/** Lends the files of a commit. Loads that overlap share one checkout, which is removed after the last of them. */
type Checkouts = (session: Session, remote: GitRemote, commit: string) => Lease;

export interface Lease {
  /** The first call starts the checkout. */
  folder(): Promise<string>;
  release(): Promise<void>;
}

interface Checkout {
  borrowers: number;
  controller: AbortController;
  repository?: ScratchRepository;
  folder?: Promise<string>;
}

const maxRepositoryBytes = 2 ** 30;
const maxFiles = 200_000;

function tooLarge(remote: GitRemote): DavitError {
  const message = `${describeUrl(remote.access.url)} is over the limit of 1 GiB or ${maxFiles} files`;
  return new DavitError('download-too-large', message, { hint: 'Publish the chart to a repository or a registry.' });
}

async function folderSize(folder: string): Promise<number> {
  const sizes = (await readdir(folder)).map(async (name) => (await stat(join(folder, name))).size);
  return (await Promise.all(sizes)).reduce((sum, size) => sum + size, 0);
}

async function fetchCommit(repository: ScratchRepository, commit: string, signal: AbortSignal): Promise<void> {
  const fetch = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules'];
  try {
    await repository.remote([...fetch, '--depth=1'], [commit], signal);
  } catch (error) {
    if (!(error instanceof DavitError && error.code === 'git-failed')) throw error;
    // An abbreviated commit cannot be asked for, and some servers give out only whole branches.
    await repository.remote(fetch, ['+refs/heads/*:refs/fetched/heads/*', '+refs/tags/*:refs/fetched/tags/*'], signal);
  }
}

async function checkOut(session: Session, remote: GitRemote, commit: string, checkout: Checkout): Promise<string> {
  const { controller } = checkout;
  const { signal } = controller;
  const repository = await createScratchRepository({ ...session, signal }, remote);
  checkout.repository = repository;
  // Git has no limit of its own on what a fetch writes.
  const watch = setInterval(() => {
    folderSize(join(repository.folder, 'git/objects/pack')).then(
      (size) => size > maxRepositoryBytes && controller.abort(tooLarge(remote)),
      () => {},
    );
  }, 500);
  await fetchCommit(repository, commit, signal).finally(() => clearInterval(watch));

  await repository.local(['rev-parse', '--verify', '--quiet', `${commit}^{commit}`], signal).catch(() => {
    signal.throwIfAborted();
    throw new DavitError(
      'version-not-found',
      `${describeUrl(remote.access.url)} has no branch, tag or commit ${commit}`,
    );
  });
  // A few small objects can unfold into a huge tree.
  const sizes = [...(await repository.local(['ls-tree', '-r', '-l', commit], signal)).matchAll(/ (\d+)\t/g)];
  if (sizes.length > maxFiles || sizes.reduce((sum, [, size]) => sum + Number(size), 0) > maxRepositoryBytes)
    throw tooLarge(remote);
  const folder = join(repository.folder, 'files');
  await mkdir(folder);
  await repository.local([`--work-tree=${folder}`, 'read-tree', '--reset', '-u', commit], signal);
  return folder;
}

export function createCheckouts(): Checkouts {
  const checkouts = new Map<string, Checkout>();
  return (session, remote, commit) => {
    const key = cacheKey(remote.access, remote.address, commit).join();
    const checkout = checkouts.get(key) ?? { borrowers: 0, controller: new AbortController() };
    checkouts.set(key, checkout);
    checkout.borrowers++;
    let released: Promise<void> | undefined;
    const leave = async (): Promise<void> => {
      session.signal.removeEventListener('abort', onAbort);
      if (--checkout.borrowers > 0) return;
      checkouts.delete(key);
      checkout.controller.abort(session.signal.reason);
      await checkout.folder?.catch(() => {});
      await checkout.repository?.remove();
    };
    const release = (): Promise<void> => (released ??= leave());
    const onAbort = (): void => void release().catch(() => {});
    session.signal.addEventListener('abort', onAbort);
    return {
      async folder() {
        session.signal.throwIfAborted();
        checkout.folder ??= checkOut(session, remote, commit, checkout);
        return checkout.folder;
      },
      release,
    };
  };
}

import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** The first run may be only `--help`, so the next few add what they compile. The cache's last byte counts them. */
export const learningRuns = 12;

/** One machine may use a few builds, or versions of Node, side by side. */
const buildsKept = 4;
const dayMs = 86_400_000;

/** Each build has a folder of code caches under `root`. Removes those that are neither among the newest nor from today. */
export function removeOldCaches(root: string): void {
  const builds = readdirSync(root)
    .filter((name) => /^[0-9a-f]{16}-v\d/.test(name))
    .map((name) => join(root, name))
    .map((folder) => ({ folder, writtenAt: statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.writtenAt - a.writtenAt);
  for (const { folder, writtenAt } of builds.slice(buildsKept))
    if (Date.now() - writtenAt > dayMs) rmSync(folder, { recursive: true, force: true });
}

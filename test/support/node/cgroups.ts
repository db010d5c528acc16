import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Hierarchy {
  mountPoint: string;
  /** As `cpu,cpuacct` or `name=systemd`. Empty for the unified hierarchy. */
  controllers: string;
  /** The folder of this process's cgroup. */
  current: string;
}

const prefix = 'davit-node-';
const linesOf = (file: string) => readFileSync(file, 'utf8').trim().split('\n');

export function findHierarchies(): Hierarchy[] {
  const mounts = linesOf('/proc/self/mountinfo').map((line) => {
    const [own = [], filesystem = []] = line.split(' - ').map((half) => half.split(' '));
    return { root: own[3] ?? '', mountPoint: own[4] ?? '', type: filesystem[0], options: `,${filesystem[2]},` };
  });
  if (!mounts.some(({ type }) => type === 'cgroup')) throw new Error('the real node needs cgroup v1');
  return linesOf('/proc/self/cgroup').flatMap((line) => {
    const [, controllers = '', path = ''] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    const mount = mounts.find(({ type, options }) =>
      controllers ? type === 'cgroup' && options.includes(`,${controllers},`) : type === 'cgroup2',
    );
    if (!mount) return [];
    return {
      mountPoint: mount.mountPoint,
      controllers,
      current: join(mount.mountPoint, path.slice(mount.root.length)),
    };
  });
}

/** A cgroup stays busy for a moment after its last process has been killed. */
export async function removeCgroup(folder: string): Promise<void> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeCgroup(join(folder, entry.name));
  }
  for (let tries = 200; ; tries--) {
    try {
      return rmdirSync(folder);
    } catch (error) {
      if (tries === 0) throw error;
      await sleep(50);
    }
  }
}

/** Makes a child of the current cgroup in each hierarchy, and removes those that a killed run left. */
export async function createCgroups(hierarchies: Hierarchy[]): Promise<string[]> {
  const folders: string[] = [];
  const name = `${prefix}${process.pid}-${Date.now()}`;
  for (const { current, controllers } of hierarchies) {
    for (const entry of readdirSync(current)) {
      const isStale = entry.startsWith(prefix) && !existsSync(`/proc/${entry.slice(prefix.length).split('-')[0]}`);
      // Another run may be removing it too.
      if (isStale) await removeCgroup(join(current, entry)).catch(() => undefined);
    }
    const folder = join(current, name);
    mkdirSync(folder);
    folders.push(folder);
    if (!controllers.split(',').includes('cpuset')) continue;
    // A new cpuset is empty, and takes no process until it has these.
    for (const file of ['cpuset.cpus', 'cpuset.mems'])
      writeFileSync(join(folder, file), readFileSync(join(current, file)));
  }
  return folders;
}

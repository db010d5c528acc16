import { execFileSync } from 'node:child_process';
import { mkdirSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type BootPlan, network } from './layout.ts';

/** The kubelet writes these machine-wide settings unless they hold its values already, so it is shown files that do. */
const kubeletSysctls = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

const mount = (...args: string[]) => execFileSync('mount', ['--no-mtab', ...args]);
const ip = (words: string) => execFileSync('ip', words.split(' '));

function protectSysctls(directory: string): void {
  // The settings under net/ belong to the namespace.
  mount('--bind', '/proc/sys/net', '/proc/sys/net');
  mount('--rbind', '/proc/sys', '/proc/sys');
  mount('-o', 'remount,bind,ro', '/proc/sys');
  for (const [name, value] of Object.entries(kubeletSysctls)) {
    const file = join(directory, `sysctl-${basename(name)}`);
    writeFileSync(file, `${value}\n`);
    mount('--bind', file, `/proc/sys/${name}`);
  }
}

/** Mounted anew inside the cgroup namespace, each hierarchy has the node's own cgroup as its root. */
function mountCgroups({ hierarchies }: BootPlan): void {
  // Without this, the machine's mounts would still show in mountinfo, where runc looks for its cgroups.
  execFileSync('umount', ['--no-mtab', '--lazy', '/sys']);
  mount('-t', 'sysfs', '-o', 'ro', 'sysfs', '/sys');
  mount('-t', 'tmpfs', '-o', 'mode=755', 'tmpfs', '/sys/fs/cgroup');
  for (const { mountPoint, controllers } of hierarchies) {
    mkdirSync(mountPoint, { recursive: true });
    if (!controllers) mount('-t', 'cgroup2', 'cgroup2', mountPoint);
    else mount('-t', 'cgroup', '-o', controllers, 'cgroup', mountPoint);
    const shared = basename(mountPoint).split(',');
    if (shared.length > 1) for (const name of shared) symlinkSync(mountPoint, join(dirname(mountPoint), name));
  }
}

/** Furnishes fresh namespaces for a kubelet, so that nothing it does reaches the machine or any network. */
export function isolate(plan: BootPlan): void {
  for (const kind of ['mnt', 'net', 'pid', 'cgroup']) {
    const outer = plan.outerNamespaces[kind];
    if (!outer || outer === readlinkSync(`/proc/self/ns/${kind}`)) throw new Error(`not in a new ${kind} namespace`);
  }
  mountCgroups(plan);
  protectSysctls(plan.directory);
  mount('-t', 'tmpfs', 'tmpfs', '/run');
  for (const path of ['/var/lib', '/var/log']) {
    mkdirSync(join(plan.directory, path), { recursive: true });
    mount('--bind', join(plan.directory, path), path);
  }
  mount('--make-rshared', '/');

  ip('link set lo up');
  ip('link add cni0 type bridge');
  ip(`address add ${network.nodeAddress}/24 dev cni0`);
  ip('link set cni0 up');
  ip('route add default dev cni0');
}

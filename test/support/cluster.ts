import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, inject, vi } from 'vitest';
import { cacheDirectory } from '../../src/base/directories.ts';
import { connect } from '../../src/kube/connect.ts';
import { type ProcessOptions, type Result, type Started, startProcess, succeed } from './process.ts';
import { type ToolName, toolPath } from './tools.ts';

export { succeed };

/** The administrator's, for the sandbox that all test files share. It is JSON. */
export const kubeconfig = inject('kubeconfig');
export const kube = await connect({ kubeconfig, env: {} });
export const davitPath = inject('davit');

export function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(4).toString('hex')}`;
}

/** Retries until `check` stops throwing, as with `expect` inside it, and returns its result. */
export function eventually<T>(check: () => T | Promise<T>, timeoutMs = 60_000): Promise<T> {
  return vi.waitFor(check, { timeout: timeoutMs, interval: 100 });
}

/** A namespace in which pods can be made at once. */
export async function newNamespace(prefix = 'test'): Promise<string> {
  const name = uniqueName(prefix);
  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  await eventually(async () => {
    const account = await kube.get({ apiVersion: 'v1', kind: 'ServiceAccount', namespace: name, name: 'default' });
    if (!account) throw new Error(`namespace ${name} has no default service account`);
  });
  return name;
}

export type Files = Record<string, string | Uint8Array>;

/** A new folder holding these files. It is deleted when the run ends. */
export function writeFolder(files: Files = {}): string {
  const folder = mkdtempSync(join(inject('scratch'), 'files-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** As `writeFolder`, with a Chart.yaml unless `files` has one. */
export function writeChart(files: Files, { name = 'demo', version = '1.0.0' } = {}): string {
  return writeFolder({ 'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`, ...files });
}

/** An empty home, but for Davit's compiled code and installed programs, which are slow to make and hold no state. */
function newHome(): string {
  const home = writeFolder();
  const cache = cacheDirectory({ HOME: home });
  mkdirSync(cache, { recursive: true });
  for (const name of ['code', 'programs']) {
    const shared = join(cacheDirectory(process.env), name);
    mkdirSync(shared, { recursive: true, mode: 0o700 });
    symlinkSync(shared, join(cache, name));
  }
  return home;
}

/** HOME for every command that one test file runs. */
export const home = newHome();

export interface RunOptions extends ProcessOptions {
  /** Laid over PATH, HOME and KUBECONFIG. Nothing else of the user's environment is passed on. */
  env?: Record<string, string | undefined>;
  /** Becomes KUBECONFIG. Default: the shared sandbox's. */
  kubeconfig?: string;
}

const running = new Set<Started>();
afterAll(() => {
  for (const { child } of running) child.kill('SIGKILL');
  kube.close();
});

function start(file: string, args: string[], options: RunOptions): Started {
  const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: options.kubeconfig ?? kubeconfig, ...options.env };
  const started = startProcess(file, args, { ...options, env });
  running.add(started);
  started.child.on('close', () => running.delete(started));
  return started;
}

/** Starts the built command, for a test that watches or kills it. It is killed when the test file ends. */
export function startDavit(args: string[], options: RunOptions = {}): Started {
  return start(process.execPath, [davitPath, ...args], options);
}

export function davit(args: string[], options: RunOptions = {}): Promise<Result> {
  return startDavit(args, options).result;
}

function runnerOf(tool: ToolName) {
  return async (args: string[], options: RunOptions = {}): Promise<Result> =>
    start(await toolPath(tool), args, options).result;
}

export const helm = runnerOf('helm');
export const helm3 = runnerOf('helm3');
export const kubectl = runnerOf('kubectl');

/** The path of a kubeconfig for a new service account that has these rights in one namespace, and none elsewhere. */
export async function tenantKubeconfig(
  namespace: string,
  rules: object[] = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
): Promise<string> {
  const name = uniqueName('tenant');
  const metadata = { name, namespace };
  const apiGroup = 'rbac.authorization.k8s.io';
  await kube.create({ apiVersion: `${apiGroup}/v1`, kind: 'Role', metadata, rules });
  await kube.create({
    apiVersion: `${apiGroup}/v1`,
    kind: 'RoleBinding',
    metadata,
    roleRef: { apiGroup, kind: 'Role', name },
    subjects: [{ kind: 'ServiceAccount', ...metadata }],
  });
  await kube.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata });
  const token = await succeed(kubectl(['create', 'token', name, '--namespace', namespace]));
  const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  config.users[0].user = { token: token.trim() };
  config.contexts[0].context.namespace = namespace;
  const file = join(writeFolder(), 'kubeconfig');
  writeFileSync(file, JSON.stringify(config), { mode: 0o600 });
  return file;
}

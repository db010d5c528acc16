import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { refOf } from '../../src/kube/refs.ts';
import { rollbackRelease } from '../../src/release/rollback.ts';
import type { Session } from '../../src/release/session.ts';
import { uninstallRelease } from '../../src/release/uninstall.ts';
import { davit, type Files, kube, startDavit, uniqueName, writeFolder } from './cluster.ts';
import type { FaultProxy, SeenRequest } from './fault-proxy.ts';
import {
  chartFiles,
  configMap,
  hook,
  job,
  newRelease,
  openProxy,
  type Template,
  TestRelease,
  widgetDefinition,
} from './releases.ts';

export const operations = ['install', 'upgrade', 'rollback', 'uninstall'] as const;
export type Operation = (typeof operations)[number];

/** `plain` has a prune; `hooked` adds hooks, a Job to recreate and, in an install, a CRD; `split` adds large files. */
export type Flavour = 'plain' | 'hooked' | 'split';

const bulk = randomBytes(800 * 1024);
const everyEvent = (when: string): string =>
  ['install', 'upgrade', 'rollback', 'delete'].map((event) => `${when}-${event}`).join(',');

/** One operation on a release of its own, ready to be run through a proxy. */
export class Trial {
  readonly operation: Operation;
  readonly release: TestRelease;
  readonly proxy: FaultProxy;
  readonly #flavour: Flavour;
  readonly #group: string | undefined;

  private constructor(operation: Operation, flavour: Flavour, release: TestRelease, proxy: FaultProxy) {
    this.operation = operation;
    this.release = release;
    this.proxy = proxy;
    this.#flavour = flavour;
    this.#group = operation === 'install' && flavour === 'hooked' ? `${release.namespace}.example.com` : undefined;
  }

  static async prepare(operation: Operation, flavour: Flavour): Promise<Trial> {
    const place = { name: 'demo', namespace: uniqueName('trial') };
    const release = operation === 'install' ? new TestRelease(place) : await newRelease();
    const trial = new Trial(operation, flavour, release, await openProxy());
    const earlier = { install: [], upgrade: [1], rollback: [2, 1], uninstall: [2, 1] }[operation];
    for (const version of earlier)
      await release.deploy(trial.#templates(version), { files: trial.#files(), skipHooks: true });
    return trial;
  }

  run(session: Session): Promise<unknown> {
    const options = { wait: true, waitForJobs: true };
    if (this.operation === 'rollback') return rollbackRelease(session, this.release, options);
    if (this.operation === 'uninstall') return uninstallRelease(session, this.release, options);
    return this.release.deploy(this.#templates(2), { ...options, session, files: this.#files() });
  }

  /** A rollback has no declared form. */
  command(door: 'declared' | 'helm'): string[] {
    const { operation, release } = this;
    if (door === 'declared' && operation !== 'rollback')
      return [
        operation === 'uninstall' ? 'delete' : 'apply',
        '-f',
        release.declare(this.#templates(2), {}, this.#files()),
      ];
    const deploys = operation === 'install' || operation === 'upgrade';
    const chart = deploys ? [writeFolder(chartFiles(this.#templates(2), this.#files()))] : [];
    const flags = operation === 'install' ? ['--create-namespace'] : [];
    return [operation, release.name, ...chart, '--namespace', release.namespace, '--wait', ...flags];
  }

  /** What the operation has left, and how often each Job was started, in terms that are the same for every trial. */
  async outcome(): Promise<object> {
    const { namespace } = this.release;
    const list = async (apiVersion: string, kind: string) =>
      (await kube.list({ apiVersion, kind, namespace, labelSelector: 'app.kubernetes.io/managed-by=Helm' })).items;
    const { overflow, revisions } = await this.release.session.records.history(this.release);
    const jobs = (await kube.list({ apiVersion: 'batch/v1', kind: 'Job', namespace })).items;
    const isStart = ({ path, status }: SeenRequest): boolean => status === 201 && path.includes('/jobs/');
    return {
      history: revisions.map(({ version, status, holder, state }) => [version, status, holder, state.progress]),
      overflow: overflow.map(({ metadata }) => metadata.labels?.version ?? '').sort(),
      configMaps: (await list('v1', 'ConfigMap')).map(({ metadata, data }) => [metadata.name, data]),
      jobs: jobs.map(({ metadata, spec }) => [metadata.name, /app:\d/.exec(JSON.stringify(spec))?.[0]]),
      widgets: this.#group && (await list(`${this.#group}/v1`, 'Widget')).length,
      started: this.proxy
        .writes()
        .filter(isStart)
        .map(({ path }) => path.split('/').at(-1)),
    };
  }

  async cleanUp(): Promise<void> {
    if (this.#group) await kube.delete(refOf(widgetDefinition(this.#group)));
  }

  #templates(version: number): Template[] {
    const plain = [configMap('settings', { version: String(version) }), configMap(`only-in-${version}`)];
    if (this.#flavour !== 'hooked') return plain;
    return [
      ...plain,
      job('task', { image: `app:${version}` }),
      hook(job('around'), `${everyEvent('pre')},${everyEvent('post')}`, { policy: 'hook-succeeded' }),
      ...(this.#group ? [{ apiVersion: `${this.#group}/v1`, kind: 'Widget', metadata: { name: 'one' } }] : []),
    ];
  }

  #files(): Files {
    if (this.#group) return { 'crds/widget.yaml': JSON.stringify(widgetDefinition(this.#group)) };
    return this.#flavour === 'split' ? { 'bulk.bin': bulk } : {};
  }
}

/** A lock's renewal depends on the machine's speed, so it is not counted among an operation's writes. */
export function isStep({ isWrite, body }: SeenRequest): boolean {
  return (
    isWrite && !/^\{"metadata":\{"resourceVersion":"\d+","annotations":\{"davit.dev\/lock":"[^"]+"\}\}\}$/.test(body)
  );
}

/** What an undisturbed run leaves, and how many writes it makes. */
export async function undisturbed(
  operation: Operation,
  flavour: Flavour,
): Promise<{ outcome: object; writes: number }> {
  const trial = await Trial.prepare(operation, flavour);
  expect(await davit(trial.command('declared'), trial.proxy)).toMatchObject({ code: 0 });
  const result = { outcome: await trial.outcome(), writes: trial.proxy.requests.filter(isStep).length };
  await trial.cleanUp();
  return result;
}

/** Runs a command and kills it at the first write that `isChosen` picks. False if it ended by itself first. */
export async function killAt(
  proxy: FaultProxy,
  command: string[],
  isChosen: (write: SeenRequest, count: number) => boolean,
  afterLanding = false,
): Promise<boolean> {
  const { child, result } = startDavit(command, proxy);
  let count = 0;
  proxy.decide = (request) => {
    if (!isStep(request) || !isChosen(request, ++count)) return undefined;
    proxy.decide = () => ({ do: 'hold' });
    return { do: 'hold', afterLanding, onHeld: () => child.kill('SIGKILL') };
  };
  const { code } = await result;
  proxy.decide = undefined;
  return code === null;
}

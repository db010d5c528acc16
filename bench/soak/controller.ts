import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { builtCommand } from '../../scripts/conformance/corpus.ts';
import { home } from './model.ts';
import type { Site } from './site.ts';

export interface MemorySample {
  pid: number;
  /** After a full collection, with the buffers that it refers to. */
  heapMiB: number;
  rssMiB: number;
}

/** Loaded into the controller. Asked for a sample, it first holds on to so many more MiB for good. */
const probe = `if (require('node:worker_threads').isMainThread) {
  const held = [];
  process.on('message', (leakMiB) => {
    held.push(new Array(leakMiB * 2 ** 17).fill(0.5));
    gc();
    gc();
    const { heapUsed, external, rss } = process.memoryUsage();
    process.send({ pid: process.pid, heapMiB: (heapUsed + external) / 2 ** 20, rssMiB: rss / 2 ** 20 });
  });
  process.channel.unref();
}`;

/** The controller's process, which is started again whenever it ends, as a kubelet would. */
export class Controller {
  /** Each end, or line of its log, that nothing excuses. */
  readonly mishaps: string[] = [];
  /** The marks of the login clients that it has said it may have left at the issuer. */
  readonly admittedClients: string[] = [];
  lostLeases = 0;
  /** It has the Lease, and has listed the resources. */
  isWorking = false;
  readonly #site: Site;
  #child: ChildProcess | undefined;
  #sent: NodeJS.Signals | undefined;
  #life: Promise<void> = Promise.resolve();
  #isWanted = true;

  constructor(site: Site) {
    this.#site = site;
  }

  start(): void {
    writeFileSync(join(this.#site.folder, 'probe.cjs'), probe);
    this.#life = (async () => {
      for (; this.#isWanted; await sleep(500)) await this.#live();
    })();
  }

  /** With `isMeant` off, it is as if the process had crashed. */
  async kill(signal: NodeJS.Signals, isMeant = true): Promise<void> {
    const child = this.#child;
    if (!child) return;
    if (isMeant) this.#sent = signal;
    child.kill(signal);
    await once(child, 'close');
  }

  async stop(): Promise<void> {
    this.#isWanted = false;
    await this.kill('SIGTERM');
    await this.#life;
  }

  /** Undefined if the process ends first. */
  async sample(leakMiB: number): Promise<MemorySample | undefined> {
    const child = this.#child;
    if (!child?.connected) return undefined;
    const answered = new AbortController();
    const next = async (event: string): Promise<MemorySample | undefined> => (await once(child, event, answered))[0];
    child.send(leakMiB, () => {});
    return Promise.race([next('message'), next('disconnect')]).finally(() => answered.abort());
  }

  async #live(): Promise<void> {
    const { folder, chartRoot, controllerKubeconfig } = this.#site;
    const words = [
      '--expose-gc',
      // For hunting a leak by hand. The snapshots go into the soak's folder.
      '--heapsnapshot-signal=SIGUSR2',
      '--require',
      join(folder, 'probe.cjs'),
      builtCommand,
      'controller',
      '--kubeconfig',
      controllerKubeconfig,
      '--controller-namespace',
      home,
      '--max-backoff',
      '15s',
      '--chart-root',
      chartRoot,
      '--watches',
      join(chartRoot, 'watches.yaml'),
    ];
    const env = { PATH: process.env.PATH, HOME: folder };
    const child = spawn(process.execPath, words, { env, cwd: folder, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
    [this.#child, this.#sent] = [child, undefined];
    const lastWords: string[] = [];
    createInterface(child.stderr as Readable).on('line', (line) => {
      appendFileSync(join(folder, 'controller.log'), `${line}\n`);
      this.isWorking ||= line.includes('"message":"reconciling"');
      if (!line.startsWith('{')) lastWords.push(line);
      if (/"reason":"(Internal|Unexpected)|(Type|Range|Reference)Error/.test(line)) this.mishaps.push(line);
      this.admittedClients.push(...(/\((\w{8})\)\W+may be left at/.exec(line)?.slice(1) ?? []));
    });
    const [code, signal] = await once(child, 'close');
    [this.#child, this.isWorking] = [undefined, false];
    const said = lastWords.join('\n');
    // A signal that comes before the process has set its handler ends it at once.
    const isAsAsked = this.#sent !== undefined && (code === 0 || signal === this.#sent) && said === '';
    const hasLostLease = code === 1 && /\bLease\b/.test(said);
    // A process that starts while the API server is down may give up on it.
    const foundNoServer = code === 1 && /cannot reach|ECONNREFUSED/.test(said);
    if (hasLostLease) this.lostLeases++;
    else if (!isAsAsked && !foundNoServer) this.mishaps.push(`it ended with ${signal ?? code}: ${said}`);
  }
}

import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { restartApiServer } from '../../src/sandbox/sandbox.ts';
import { inspect, type Snapshot, takeSnapshot } from './checks.ts';
import { Controller, type MemorySample } from './controller.ts';
import { Ledger } from './ledger.ts';
import { judgeMemory } from './memory.ts';
import { placesOf, population } from './model.ts';
import { Random } from './random.ts';
import { sabotage } from './sabotage.ts';
import type { Site } from './site.ts';
import { User } from './user.ts';

interface SoakOptions {
  minutes: number;
  seed: string;
  /** The mean pause between two of the user's moves. */
  pauseMs: number;
  isSabotaged: boolean;
  signal: AbortSignal;
}

export interface Verdict {
  /** By check. */
  faults: Map<string, Set<string>>;
  figures: string[];
}

/** Of the time. The rest has no kills, so that one process lives long enough to show a leak. */
const roughShare = 0.6;
/** A later edit can hide a fault, so the rough time is cut into rounds, each settled and checked. */
const roundMs = 270_000;
/** How long a controller may work before the next blow. */
const longestSpellMs = 25_000;
const settleMs = 150_000;
/** Longer than the watched kind's period, and than any pause before a retry. */
const quietMs = 70_000;
const memorySamples = 36;
const blows = { SIGKILL: 3, SIGTERM: 2, 'API server restart': 2 };

export class Soak {
  readonly #site: Site;
  readonly #options: SoakOptions;
  readonly #slots = population();
  readonly #ledger: Ledger;
  readonly #user: User;
  readonly #controller: Controller;
  /** Apart from the user's, whose moves then do not depend on how many of them fit between two blows. */
  readonly #fate: Random;
  readonly #pace: Random;
  readonly #blows = new Map<string, number>();
  readonly #verdict: Verdict = { faults: new Map(), figures: [] };
  #atStart: Snapshot = new Map();

  constructor(site: Site, options: SoakOptions) {
    this.#site = site;
    this.#options = options;
    this.#ledger = new Ledger(site, this.#slots);
    this.#user = new User(site, this.#slots, new Random(options.seed), this.#ledger);
    this.#controller = new Controller(site);
    this.#fate = new Random(`${options.seed} fate`);
    this.#pace = new Random(`${options.seed} pace`);
  }

  async run(): Promise<Verdict> {
    const ended = new AbortController();
    this.#atStart = await takeSnapshot(this.#site, this.#slots);
    const following = this.#ledger.follow(ended.signal);
    this.#controller.start();
    try {
      await Promise.race([this.#stages(), following]);
    } finally {
      ended.abort();
      await this.#controller.stop();
    }
    if (this.#options.isSabotaged) {
      await sabotage(this.#site, this.#slots);
      await this.#judge(await this.#inspect());
    }
    this.#note({ process: this.#controller.mishaps });
    const counted = (counts: Map<string, number>): string => [...counts].map(([name, n]) => `${n} ${name}`).join(', ');
    this.#verdict.figures.push(
      `moves: ${counted(this.#user.counts)}`,
      `blows: ${counted(this.#blows)}; ${this.#controller.lostLeases} lost Leases`,
      `${this.#writes().length} writes by the controller`,
      `${this.#ledger.size} claims, passwords and databases on the ledger`,
    );
    return this.#verdict;
  }

  async #stages(): Promise<void> {
    const { minutes, isSabotaged } = this.#options;
    const roughMs = minutes * 60_000 * roughShare;
    const rounds = Math.ceil(roughMs / roundMs);
    await this.#user.send();
    if (!(await this.#settle('the first install'))) return;
    for (let round = 1; round <= rounds; round++) {
      await this.#rough(roughMs / rounds);
      if (!(await this.#settle(`round ${round}`))) return;
    }
    await this.#calm(minutes * 60_000 - roughMs);
    if (!(await this.#settle('the time without kills'))) return;
    await this.#quiet();
    if (isSabotaged) await this.#controller.kill('SIGALRM', false);
  }

  #log(text: string): void {
    appendFileSync(join(this.#site.folder, 'moves.log'), `${new Date().toISOString()} ${text}\n`);
  }

  #sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#options.signal });
  }

  async #moveUntil(time: number): Promise<void> {
    while (performance.now() < time) {
      this.#log(await this.#user.act());
      // Squared, so that many moves come while the last one is still being worked on.
      await this.#sleep(3 * this.#options.pauseMs * this.#pace.share() ** 2);
    }
  }

  async #rough(ms: number): Promise<void> {
    const end = performance.now() + ms;
    do {
      // A blow to a process that still waits for the Lease would interrupt nothing.
      while (!this.#controller.isWorking && performance.now() < end) await this.#moveUntil(performance.now() + 500);
      await this.#moveUntil(Math.min(end, performance.now() + longestSpellMs * this.#fate.share()));
      const blow = this.#fate.weighted(blows);
      this.#blows.set(blow, (this.#blows.get(blow) ?? 0) + 1);
      this.#log(blow);
      await (blow === 'API server restart' ? restartApiServer(this.#site.sandbox) : this.#controller.kill(blow));
    } while (performance.now() < end);
  }

  async #calm(ms: number): Promise<void> {
    const start = performance.now();
    const samples: MemorySample[] = [];
    for (let count = 1; count <= memorySamples; count++) {
      await this.#moveUntil(start + (ms * count) / memorySamples);
      const sample = await this.#controller.sample(this.#options.isSabotaged ? 6 : 0);
      this.#log(`memory ${JSON.stringify(sample)}`);
      if (sample) samples.push(sample);
    }
    const { faults, figures } = judgeMemory(samples);
    this.#note({ memory: faults });
    this.#verdict.figures.push(...figures);
  }

  /** Whether every check passed in time. */
  async #settle(after: string): Promise<boolean> {
    const start = performance.now();
    this.#log(`settling after ${after}`);
    for (; ; await this.#sleep(2000)) {
      this.#user.relent();
      await this.#user.send();
      const found = await this.#inspect();
      const isClean = Object.values(found).flat().length === 0;
      this.#log(`waiting for ${JSON.stringify(found)}`);
      if (!isClean && performance.now() - start < settleMs) continue;
      const outcome = `${isClean ? 'settled' : 'not settled'} ${Math.round((performance.now() - start) / 1000)} s after ${after}`;
      console.error(outcome);
      this.#verdict.figures.push(outcome);
      await this.#judge(found);
      await this.#ledger.take(this.#slots);
      return isClean;
    }
  }

  async #quiet(): Promise<void> {
    // The last status and Events trail the last object.
    await this.#sleep(5000);
    const before = this.#writes().length;
    const [place] = this.#slots.flatMap(placesOf);
    if (this.#options.isSabotaged && place)
      await this.#site.kube.delete({ apiVersion: 'v1', kind: 'Service', ...place });
    await this.#sleep(quietMs);
    this.#note({ writes: this.#writes().slice(before) });
    await this.#judge(await this.#inspect());
  }

  #writes(): string[] {
    const lines = readFileSync(this.#site.auditLog, 'utf8').split('\n').slice(0, -1);
    return lines
      .flatMap((line) => /"requestURI":"([^"]*)","verb":"(\w+)"/.exec(line)?.slice(1).reverse().join(' ') ?? [])
      .filter((write) => !write.includes('dryRun='));
  }

  #inspect(): Promise<Record<string, string[]>> {
    return inspect(this.#site, this.#slots, { atStart: this.#atStart, admitted: this.#controller.admittedClients });
  }

  async #judge(found: Record<string, string[]>): Promise<void> {
    this.#note({ ...found, data: await this.#ledger.findLost() });
    const live = await takeSnapshot(this.#site, this.#slots);
    appendFileSync(join(this.#site.folder, 'snapshots.jsonl'), `${JSON.stringify(Object.fromEntries(live))}\n`);
  }

  #note(found: Record<string, string[]>): void {
    const { faults } = this.#verdict;
    for (const [check, texts] of Object.entries(found))
      faults.set(check, new Set([...(faults.get(check) ?? []), ...texts]));
  }
}

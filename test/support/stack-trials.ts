// A rollout over a random graph, with a failure and a kill at random points.
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect } from 'vitest';
import { createLimiter } from '../../src/base/limit.ts';
import { seeded } from './chart-builder.ts';
import { davit, startDavit, succeed } from './cluster.ts';
import type { SeenRequest } from './fault-proxy.ts';
import { openProxy } from './releases.ts';
import { broken, failing, jobGate, member, TestStack } from './stacks.ts';

const fates = ['upgraded', 'upgraded', 'added', 'unchanged', 'dropped'] as const;
const memberArbitrary = fc.record({
  fate: fc.constantFrom(...fates),
  edges: fc.tuple(fc.nat(255), fc.nat(255)).map(([a, b]) => a | b),
});
const trialArbitrary = fc.record({
  members: fc.array(memberArbitrary, { minLength: 3, maxLength: 7 }),
  /** Counted from the end, so that a failure has something before it to undo. */
  culprit: fc.nat(2),
  failure: fc.constantFrom('hook', 'hook', 'gate', 'none'),
  killsUndo: fc.boolean(),
  /** In hundredths of the writes that that half of the run is likely to make. */
  killAt: fc.nat(99),
  afterLanding: fc.boolean(),
  /** What follows the kill. */
  next: fc.constantFrom('same', 'same', 'mended', 'rollback'),
});
type Trial = typeof trialArbitrary extends fc.Arbitrary<infer T> ? T : never;
type Texts = Record<string, string | undefined>;

/** Starting is what costs processor time. The waits for the dead runs' locks all overlap. */
const inTurn = createLimiter(4);

function graphsOf({ members, culprit, failure }: Trial) {
  const all = members.map(({ fate, edges }, index) => ({
    name: `m${index}`,
    fate: index === members.length - 1 - culprit && fate !== 'added' ? 'upgraded' : fate,
    dependsOn: members.flatMap((_, other) => (other < index && (edges >> other) & 1 ? `m${other}` : [])),
  }));
  const without = (fate: string) => {
    const kept = all.filter((one) => one.fate !== fate);
    return kept.map((one) => ({
      ...one,
      dependsOn: one.dependsOn.filter((name) => kept.some((other) => other.name === name)),
    }));
  };
  const [before, after] = [without('added'), without('dropped')];
  const textOf = (fate: string): string => (fate === 'unchanged' ? 'old' : 'new');
  const fault = { hook: { values: broken }, gate: { gates: [jobGate('check', failing)] }, none: {} }[failure];
  const specOf = (isMended: boolean): object[] =>
    after.map(({ name, fate, dependsOn }) =>
      member(name, textOf(fate), { dependsOn, ...(!isMended && name === `m${members.length - 1 - culprit}` && fault) }),
    );
  const old: Texts = Object.fromEntries(before.map(({ name }) => [name, 'old']));
  const wanted: Texts = Object.fromEntries(after.map(({ name, fate }) => [name, textOf(fate)]));
  const changes = all.filter(({ fate }) => fate !== 'unchanged').length;
  return { before, after, old, wanted, specOf, likelyWrites: changes * 3 };
}

/** Replays the writes to the ConfigMaps, and checks each against the state that the others were in. Tells whether any undo had an order to keep. */
function expectOrder(
  writes: readonly SeenRequest[],
  { after, old, wanted }: ReturnType<typeof graphsOf>,
  where: string,
): boolean {
  const state = { ...old };
  const written = new Set<string>();
  let hadOrder = false;
  const ancestorsOf = (name: string): string[] =>
    (after.find((one) => one.name === name)?.dependsOn ?? []).flatMap((other) => [other, ...ancestorsOf(other)]);
  for (const { method, path, body, status = 500 } of writes) {
    const name = /configmaps\/(m\d)$/.exec(path)?.[1];
    if (!name || status >= 300) continue;
    const text = method === 'DELETE' ? undefined : JSON.parse(body).data?.text;
    if (method !== 'DELETE' && text === undefined) continue;
    const expectAt = (names: readonly string[], texts: Texts): void => {
      for (const other of names)
        expect(state[other], `${where}: ${other} when ${name} became ${text}`).toBe(texts[other]);
    };
    const names = after.map((one) => one.name);
    const dependants = names.filter((other) => ancestorsOf(other).includes(name));
    if (!names.includes(name)) expectAt(text === undefined ? names : [], wanted);
    else if (text === wanted[name]) expectAt(ancestorsOf(name), wanted);
    else {
      expectAt(dependants, old);
      hadOrder ||= dependants.some((other) => written.has(other));
    }
    state[name] = text;
    written.add(name);
  }
  return hadOrder;
}

function phaseIn({ body }: SeenRequest): string | undefined {
  const journal = /"journal":"(.*?)"/.exec(body)?.[1];
  return journal && JSON.parse(gunzipSync(Buffer.from(journal, 'base64')).toString()).phase;
}

/** Gives what the trial turned out to cover. */
async function runTrial(trial: Trial): Promise<string[]> {
  const where = JSON.stringify(trial);
  const graphs = graphsOf(trial);
  const [stack, proxy] = await Promise.all([TestStack.create(), openProxy()]);
  const wasKilled = await inTurn(async () => {
    const old = graphs.before.map(({ name, dependsOn }) => member(name, 'old', { dependsOn }));
    // In a process of its own: this one's other tests can block it for longer than a lock lasts.
    if (old.length > 0) await succeed(davit(['apply', '-f', stack.file(old)]));
    const { child, result } = startDavit(['apply', '-f', stack.file(graphs.specOf(false))], proxy);
    const half = trial.killsUndo && trial.failure !== 'none' ? 'RollingBack' : 'Progressing';
    let left = Number.POSITIVE_INFINITY;
    proxy.decide = (request) => {
      if (!request.isWrite) return undefined;
      if (--left === 0) return { do: 'hold', afterLanding: trial.afterLanding, onHeld: () => child.kill('SIGKILL') };
      if (phaseIn(request) === half) left = Math.min(left, 1 + Math.floor((trial.killAt * graphs.likelyWrites) / 100));
      return undefined;
    };
    return (await result).code === null;
  });
  proxy.decide = undefined;
  const met = await stack.view();
  const hasLanded = met.goodRollouts.includes(met.rollout);
  const next = trial.next === 'rollback' && hasLanded ? 'same' : trial.next;
  const command =
    next === 'rollback' && met.phase !== 'RolledBack'
      ? ['rollback', 'stack/shop', '-n', stack.namespace]
      : ['apply', '-f', stack.file(graphs.specOf(next === 'mended'))];
  const { code, stderr } = await davit(command, proxy);
  const lands = command[0] === 'apply' && (next === 'mended' || trial.failure === 'none');
  const texts = lands ? graphs.wanted : graphs.old;
  expect(code, `${where}\n${stderr}`).toBe(lands || command[0] === 'rollback' ? 0 : 1);
  expect(await stack.texts(), where).toEqual(texts);
  const installed = Object.entries(await stack.heads()).filter(([, head]) => !head.endsWith('uninstalled'));
  expect(installed.map(([name, head]) => `${name} ${head.split(' ')[1]}`).sort(), where).toEqual(
    Object.keys(texts).map((name) => `${name} deployed`),
  );
  expect(await stack.view(), where).toMatchObject({ phase: lands ? 'Succeeded' : 'RolledBack', isLocked: false });
  const hadOrder = expectOrder(proxy.writes(), graphs, where);
  return [
    wasKilled ? `killed while ${met.phase}` : 'not killed',
    hadOrder ? 'undone in order' : '',
    lands ? 'all new' : 'all old',
  ];
}

/** Runs trials side by side, and gives the situations that none of them met. `stream` picks another set of them. */
export async function runTrials(count: number, stream: number): Promise<string[]> {
  const { seed, numRuns } = seeded(count);
  const trials = fc.sample(trialArbitrary, { seed: seed * 100 + stream, numRuns, unbiased: true });
  const covered = (await Promise.all(trials.map(runTrial))).flat();
  const situations = ['killed while Progressing', 'killed while RollingBack', 'undone in order', 'all new', 'all old'];
  return situations.filter((situation) => !covered.includes(situation));
}

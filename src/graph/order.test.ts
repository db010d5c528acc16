import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { seeded } from '../../test/support/chart-builder.ts';
import { runInOrder, sortGraph } from './order.ts';

const graph = (edges) => Object.entries(edges).map(([id, dependsOn]) => ({ id, dependsOn: [...dependsOn] }));
const idsOf = (nodes) => nodes.map(({ id }) => id).join('');

describe('sortGraph', () => {
  it('puts dependencies first, and otherwise keeps the order', () => {
    expect(idsOf(sortGraph(graph({ a: 'd', b: '', c: 'bb', d: '' })))).toBe('dabc');
  });

  it.each([
    [{ a: 'b', b: 'c', c: 'd', d: 'b' }, 'cycle: b -> c -> d -> b'],
    [{ a: 'a' }, 'cycle: a -> a'],
    [{ a: 'x' }, 'a depends on x, which is not declared'],
  ])('refuses %j by name', (edges, message) => {
    expect(() => sortGraph(graph(edges))).toThrow(message);
  });

  it('never suggests that a node depend on itself', () => {
    expect(() => sortGraph([{ id: 'shop/web', dependsOn: ['shop/db'] }], 'Declare it.')).toThrow(
      expect.objectContaining({ hint: 'Declare it.' }),
    );
  });

  it('suggests the name that was meant', () => {
    const nodes = [
      { id: 'database', dependsOn: [] },
      { id: 'web', dependsOn: ['databse'] },
    ];
    expect(() => sortGraph(nodes)).toThrow(expect.objectContaining({ hint: 'Did you mean database?' }));
  });
});

describe('runInOrder', () => {
  it('runs a chain longer than the call stack is deep', async () => {
    const nodes = Array.from({ length: 20_000 }, (_, at) => ({ id: `${at}`, dependsOn: at > 0 ? [`${at - 1}`] : [] }));
    const started = [];
    await runInOrder(nodes.toReversed(), async (node) => started.push(node), { concurrency: 4 });
    expect(started.every((node, at) => node === nodes[at]) && started.length).toBe(nodes.length);
  });

  it('lets one branch finish while another waits', async () => {
    let finish;
    const stuck = new Promise((resolve) => (finish = resolve));
    const ended = [];
    const task = async ({ id }) => {
      if (id === 'a') await stuck;
      ended.push(id);
      if (id === 'e') finish();
    };
    await runInOrder(graph({ a: '', b: 'a', c: '', d: 'c', e: 'd' }), task, { concurrency: 2 });
    expect(ended.join('')).toBe('cdeab');
  });

  it('starts nothing once it is stopped', async () => {
    const stop = new AbortController();
    const settled = await runInOrder(graph({ a: '', b: 'a' }), async () => stop.abort(), {
      concurrency: 2,
      signal: stop.signal,
    });
    expect([...settled.values()].map(({ status }) => status)).toEqual(['succeeded', 'skipped']);
  });

  it('keeps to the order and the bound, and skips exactly what comes after a failure', async () => {
    const node = fc.record({ edges: fc.nat(1023), turns: fc.nat(3), fails: fc.nat(5), place: fc.nat() });
    const property = fc.asyncProperty(
      fc.array(node, { maxLength: 10 }),
      fc.boolean(),
      fc.integer({ min: 1, max: 4 }),
      async (shapes, reverse, concurrency) => {
        const nodes = shapes
          .map((shape, at) => ({
            ...shape,
            id: `${at}`,
            dependsOn: [...Array(at).keys()].filter((other) => (shape.edges >> other) & 1).map(String),
          }))
          .sort((a, b) => a.place - b.place);
        const earlier = (one) =>
          nodes.filter((other) => (reverse ? other.dependsOn.includes(one.id) : one.dependsOn.includes(other.id)));
        const expected = (one) =>
          earlier(one).some((other) => expected(other) !== 'succeeded')
            ? 'skipped'
            : one.fails === 0
              ? 'failed'
              : 'succeeded';
        const done = new Set();
        let running = 0;
        const task = async (one) => {
          const isInTurn = ++running <= concurrency && earlier(one).every((other) => done.has(other));
          for (let turn = 0; turn < one.turns; turn++) await setImmediate();
          running--;
          if (one.fails === 0 || !isInTurn) throw new Error('failed');
          done.add(one);
        };
        const settled = await runInOrder(nodes, task, { reverse, concurrency });
        expect(nodes.map((one) => settled.get(one).status)).toEqual(nodes.map(expected));
      },
    );
    await fc.assert(property, seeded(200));
  });
});

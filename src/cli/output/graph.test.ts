import { expect, it } from 'vitest';
import { drawLanes } from './graph.ts';
import { captionOf, drawStack } from './graph-stack.ts';

const draw = (edges) => drawLanes(Object.entries(edges).map(([id, dependsOn]) => ({ id, dependsOn: [...dependsOn] })));

it.each([
  ['a chain', { a: '', b: 'a', c: 'b' }, ['○', '●', '●']],
  ['a fan that closes', { a: '', b: '', c: '', d: 'abc' }, ['○', '│ ○', '│ │ ○', '●─┴─╯']],
  ['an edge that crosses another', { a: '', b: 'a', c: 'a', d: 'bc', e: 'a' }, ['○', '├─●', '├─│─●', '│ ●─╯', '●']],
  ['a line that goes on past a dependant', { a: '', b: '', c: 'ab', d: 'b' }, ['○', '│ ○', '●─┤', '  ●']],
])('draws %s', (_, edges, lines) => {
  expect(draw(edges)).toEqual(lines);
});

const members = (count, last) => [
  ...Array.from({ length: count }, (_, at) => ({ name: `m${at}`, dependsOn: [], phase: 'Succeeded' })),
  { name: 'web', dependsOn: Array.from({ length: count }, (_, at) => `m${at}`), phase: 'Failed', ...last },
];
const options = { paint: (_, text) => text, caption: (_, state) => captionOf(state) };

it('names the dependencies of a graph that is too wide to draw', () => {
  expect(drawStack(members(13), options).at(-1)).toMatch(/^● web +failed +after m0, m1, .*m12$/);
});

it('keeps a message to one harmless line of the width given', () => {
  const lines = drawStack(members(1, { message: 'no\x1b[2J rope at all\nmore' }), { ...options, width: 32 });
  expect(lines).toEqual(['○ m0   succeeded', '● web  failed     no\\x1b[2J rope']);
});

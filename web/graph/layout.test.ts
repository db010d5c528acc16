import fc from 'fast-check';
import { expect, test } from 'vitest';
import { layOut } from './layout.ts';

const spacing = { depth: 200, layerGap: 60, nodeGap: 16 };
const graph = (edges) => Object.entries(edges).map(([id, dependsOn]) => ({ id, dependsOn, breadth: 60 }));

const graphs = fc
  .array(fc.record({ needs: fc.array(fc.nat(), { maxLength: 3 }), breadth: fc.constantFrom(40, 60, 120) }), {
    maxLength: 50,
    size: 'max',
  })
  .map((nodes) =>
    nodes.map(({ needs, breadth }, index) => ({
      id: `n${index}`,
      breadth,
      dependsOn: index === 0 ? [] : needs.map((need) => `n${need % index}`),
    })),
  );

test('nodes never overlap, and every edge runs forwards from its dependency, through no node', () => {
  fc.assert(
    fc.property(graphs, (vertices) => {
      const { places, routes, size } = layOut(vertices, spacing);
      const boxes = vertices.map(({ id, breadth }) => ({ id, breadth, ...places.get(id) }));
      const covering = (along, from, to) =>
        boxes.filter((box) => box.along === along && box.across < to && from < box.across + box.breadth);
      const misplaced = boxes.filter(
        ({ along, across, breadth }) =>
          covering(along, across, across + breadth).length !== 1 ||
          across < 0 ||
          across + breadth > size.across ||
          along + spacing.depth > size.along,
      );
      expect(misplaced).toEqual([]);
      expect(routes.map(({ from, to }) => `${from}>${to}`).sort()).toEqual(
        [...new Set(vertices.flatMap(({ id, dependsOn }) => dependsOn.map((need) => `${need}>${id}`)))].sort(),
      );
      const touched = routes.map(({ points }) =>
        points.flatMap(({ along, across }, index) =>
          covering(index % 2 === 0 ? along - spacing.depth : along, across, across).map(({ id }) => id),
        ),
      );
      expect(touched).toEqual(routes.map(({ from, to }) => [from, to]));
    }),
    { seed: 9, numRuns: 60 },
  );
});

test('a chain is a straight line, and a diamond is symmetric', () => {
  const chain = layOut(graph({ c: ['b'], a: [], b: ['a'] }), spacing);
  expect([...chain.places]).toEqual([
    ['a', { along: 0, across: 0 }],
    ['b', { along: 260, across: 0 }],
    ['c', { along: 520, across: 0 }],
  ]);
  const diamond = layOut(graph({ a: [], b: ['a'], c: ['a'], d: ['b', 'c'] }), spacing);
  expect([...diamond.places.values()].map(({ across }) => across)).toEqual([38, 0, 76, 38]);
});

test('edges that need not cross do not', () => {
  const { places } = layOut(graph({ a: [], b: [], c: [], x: ['c'], y: ['b'], z: ['a'] }), spacing);
  expect([...places.keys()]).toEqual(['a', 'b', 'c', 'z', 'y', 'x']);
});

test('nodes with no edge form a grid', () => {
  const vertices = graph(Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`n${index}`, []])));
  expect(layOut(vertices, spacing).size).toEqual({ along: 980, across: 212 });
});

test('a cycle and an unknown dependency are still drawn', () => {
  const { places, routes } = layOut(graph({ a: ['b', 'a'], b: ['a', 'missing'] }), spacing);
  expect(places.size).toBe(2);
  expect(routes).toHaveLength(1);
});

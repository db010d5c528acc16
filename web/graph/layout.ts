/**
 * A layered drawing of a dependency graph. Each node stands in a later layer than all that it depends on. Positions are
 * given `along` the flow and `across` it, so the same drawing serves left to right and top to bottom.
 */

interface Vertex {
  id: string;
  dependsOn: readonly string[];
  /** Its extent across the flow. */
  breadth: number;
}

export interface Spacing {
  /** A node's extent along the flow. */
  depth: number;
  layerGap: number;
  nodeGap: number;
}

export interface Point {
  along: number;
  across: number;
}

export interface Route {
  from: string;
  to: string;
  /** Pairs of points: each pair spans the gap between two layers, and straight lines join the pairs. */
  points: Point[];
}

export interface Layout {
  /** The corner of each node that is nearest to the origin, in reading order. */
  places: Map<string, Point>;
  routes: Route[];
  size: Point;
}

/** A node, or a lane that takes one node's edges through a layer. */
interface Slot {
  layer: number;
  breadth: number;
  centre: number;
  before: Set<Slot>;
  after: Set<Slot>;
}

const sweeps = 8;

export function layOut(vertices: readonly Vertex[], spacing: Spacing): Layout {
  const { needs, sorted } = acyclic(vertices);
  const needed = new Set([...needs.values()].flat());
  const linked = sorted.filter(({ id }) => needed.has(id) || needs.get(id)!.length > 0);
  const layerOf = assignLayers(linked, needs);

  const layers: Slot[][] = [];
  const addSlot = (layer: number, breadth: number): Slot => {
    const slot: Slot = { layer, breadth, centre: 0, before: new Set(), after: new Set() };
    (layers[layer] ??= []).push(slot);
    return slot;
  };
  // A node's own slot, then its lanes. Its long edges share them, which keeps a dense graph narrow.
  const trunks = new Map(linked.map(({ id, breadth }) => [id, [addSlot(layerOf.get(id)!, breadth)]]));
  const paths = linked.flatMap(({ id: to }) =>
    needs.get(to)!.map((from) => {
      const trunk = trunks.get(from)!;
      const span = layerOf.get(to)! - layerOf.get(from)!;
      while (trunk.length < span) trunk.push(addSlot(layerOf.get(from)! + trunk.length, 0));
      const slots = [...trunk.slice(0, span), trunks.get(to)![0]!];
      slots.slice(1).forEach((slot, index) => {
        slot.before.add(slots[index]!);
        slots[index]!.after.add(slot);
      });
      return { from, to, slots };
    }),
  );
  untangle(layers);
  straighten(layers, spacing.nodeGap);

  const start = (layer: number): number => layer * (spacing.depth + spacing.layerGap);
  const places = new Map(
    [...trunks]
      .map(([id, [slot]]) => [id, { along: start(slot!.layer), across: slot!.centre - slot!.breadth / 2 }] as const)
      .sort(([, a], [, b]) => a.along - b.along || a.across - b.across),
  );
  const routes = paths.map(({ from, to, slots }) => ({
    from,
    to,
    points: slots.slice(1).flatMap((slot, index) => [
      { along: start(slot.layer) - spacing.layerGap, across: slots[index]!.centre },
      { along: start(slot.layer), across: slot.centre },
    ]),
  }));

  // Nodes with no edge fill a grid beside the rest. In the first layer they would make one very long line.
  const loose = vertices.filter(({ id }) => !trunks.has(id));
  const columns = Math.max(layers.length, Math.min(loose.length, 4));
  let across = Math.max(0, ...layers.flat().map((slot) => slot.centre + slot.breadth / 2));
  for (let first = 0; first < loose.length; first += columns) {
    const row = loose.slice(first, first + columns);
    if (across > 0) across += spacing.nodeGap;
    row.forEach(({ id }, column) => places.set(id, { along: start(column), across }));
    across += Math.max(...row.map(({ breadth }) => breadth));
  }
  return { places, routes, size: { along: Math.max(0, start(columns) - spacing.layerGap), across } };
}

/** Dependencies first. An edge to nowhere, or one that closes a cycle, is left out: a refused spec is still drawn. */
function acyclic(vertices: readonly Vertex[]): { needs: Map<string, string[]>; sorted: Vertex[] } {
  const byId = new Map(vertices.map((vertex) => [vertex.id, vertex]));
  const needs = new Map<string, string[]>();
  const seen = new Set<string>();
  const sorted: Vertex[] = [];
  const visit = (vertex: Vertex | undefined): void => {
    if (!vertex || seen.has(vertex.id)) return;
    seen.add(vertex.id);
    for (const id of vertex.dependsOn) visit(byId.get(id));
    needs.set(
      vertex.id,
      [...new Set(vertex.dependsOn)].filter((id) => needs.has(id)),
    );
    sorted.push(vertex);
  };
  vertices.forEach(visit);
  return { needs, sorted };
}

/** A node's layer is its turn in a rollout, except that one with no dependency moves up to its first dependant. */
function assignLayers(sorted: readonly Vertex[], needs: Map<string, string[]>): Map<string, number> {
  const layerOf = new Map<string, number>();
  const firstUse = new Map<string, number>();
  for (const { id } of sorted) {
    const layer = Math.max(-1, ...needs.get(id)!.map((need) => layerOf.get(need)!)) + 1;
    layerOf.set(id, layer);
    for (const need of needs.get(id)!) firstUse.set(need, Math.min(layer, firstUse.get(need) ?? layer));
  }
  for (const [id, layer] of firstUse) if (layerOf.get(id) === 0) layerOf.set(id, layer - 1);
  return layerOf;
}

function meanCentre(slots: Iterable<Slot>, otherwise: number): number {
  const list = [...slots];
  return list.length === 0 ? otherwise : list.reduce((sum, slot) => sum + slot.centre, 0) / list.length;
}

/** Sorts each layer by where its neighbours are, back and forth, and keeps the order with the fewest crossings. */
function untangle(layers: Slot[][]): void {
  const number = (layer: Slot[]): void =>
    layer.forEach((slot, index) => {
      slot.centre = (index + 0.5) / layer.length;
    });
  layers.forEach(number);
  let best = { order: layers.map((layer) => [...layer]), count: crossings(layers) };
  for (let sweep = 0; sweep < sweeps && best.count > 0; sweep++) {
    const forward = sweep % 2 === 0;
    for (const layer of forward ? layers : layers.toReversed()) {
      for (const slot of layer) slot.centre = meanCentre(forward ? slot.before : slot.after, slot.centre);
      number(layer.sort((a, b) => a.centre - b.centre));
    }
    const count = crossings(layers);
    if (count < best.count) best = { order: layers.map((layer) => [...layer]), count };
  }
  layers.splice(0, layers.length, ...best.order);
}

function crossings(layers: Slot[][]): number {
  let count = 0;
  for (const layer of layers) {
    const earlierEnds: number[] = [];
    for (const slot of layer) {
      const ends = [...slot.after].map((next) => next.centre);
      for (const end of ends) for (const earlier of earlierEnds) if (earlier > end) count++;
      earlierEnds.push(...ends);
    }
  }
  return count;
}

/** Moves each slot towards its neighbours, keeping the order and the gaps. */
function straighten(layers: Slot[][], gap: number): void {
  for (const layer of layers) settle(layer, gap, () => 0);
  for (let sweep = 0; sweep < sweeps; sweep++) {
    for (const layer of sweep % 2 === 0 ? layers : layers.toReversed())
      settle(layer, gap, (slot) => meanCentre([...slot.before, ...slot.after], slot.centre));
  }
  // A last pass forwards makes a chain, and a lane, exactly straight where there is room.
  for (const layer of layers)
    settle(layer, gap, (slot) => (slot.before.size === 1 ? meanCentre(slot.before, 0) : slot.centre));
  const edge = Math.min(...layers.flat().map((slot) => slot.centre - slot.breadth / 2));
  for (const slot of layers.flat()) slot.centre = Math.round(slot.centre - edge);
}

/** The places nearest to the wished ones: slots that would overlap move as one block, to the mean of their wishes. */
function settle(layer: Slot[], gap: number, wish: (slot: Slot) => number): void {
  const offsets: number[] = [];
  const blocks: { sum: number; count: number }[] = [];
  let end = 0;
  for (const slot of layer) {
    offsets.push(end + slot.breadth / 2);
    end += slot.breadth + gap;
    const block = { sum: wish(slot) - offsets.at(-1)!, count: 1 };
    for (let last = blocks.at(-1); last && last.sum / last.count > block.sum / block.count; last = blocks.at(-1)) {
      block.sum += last.sum;
      block.count += last.count;
      blocks.pop();
    }
    blocks.push(block);
  }
  const shifts = blocks.flatMap(({ sum, count }) => Array.from({ length: count }, () => sum / count));
  layer.forEach((slot, index) => {
    slot.centre = offsets[index]! + shifts[index]!;
  });
}

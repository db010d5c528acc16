import { layOut, type Point, type Vertex } from './layout.ts';

export interface Drawing {
  style: keyof typeof styles;
  width: number;
  height: number;
  boxes: { id: string; x: number; y: number; width: number; height: number }[];
  /** With SVG paths. */
  edges: { from: string; to: string; line: string; arrowhead: string }[];
}

const styles = {
  roomy: { width: 216, height: 64, layerGap: 64, nodeGap: 28, flowsDown: false },
  /** One line to a node, for a large graph. */
  compact: { width: 156, height: 34, layerGap: 52, nodeGap: 10, flowsDown: false },
  /** For a narrow screen. */
  upright: { width: 116, height: 54, layerGap: 44, nodeGap: 8, flowsDown: true },
};

const mostRoomyNodes = 16;
const leastRoomAcross = 560;
const arrowLength = 7;

/** The layout in pixels, in the style that suits the graph's size and the width that there is `room` for. */
export function draw(nodes: readonly Omit<Vertex, 'breadth'>[], room: number): Drawing {
  const style = room < leastRoomAcross ? 'upright' : nodes.length > mostRoomyNodes ? 'compact' : 'roomy';
  const { width, height, layerGap, nodeGap, flowsDown } = styles[style];
  const [depth, breadth] = flowsDown ? [height, width] : [width, height];
  const { places, routes, size } = layOut(
    nodes.map(({ id, dependsOn }) => ({ id, dependsOn, breadth })),
    { depth, layerGap, nodeGap },
  );
  const placed = ({ along, across }: Point): { x: number; y: number } =>
    flowsDown ? { x: across, y: along } : { x: along, y: across };
  const at = (along: number, across: number): string => Object.values(placed({ along, across })).join(' ');

  const edges = routes.map(({ from, to, points }) => {
    const tip = points.at(-1)!;
    const base = tip.along - arrowLength;
    const line = points.map(({ along, across }, index) => {
      if (index % 2 === 0) return `${index === 0 ? 'M' : 'L'}${at(along, across)}`;
      const start = points[index - 1]!;
      const end = Math.min(along, base);
      const middle = (start.along + end) / 2;
      return `C${at(middle, start.across)} ${at(middle, across)} ${at(end, across)}`;
    });
    const arrowhead = `M${at(base, tip.across - 4)}L${at(tip.along, tip.across)}L${at(base, tip.across + 4)}z`;
    return { from, to, line: line.join(''), arrowhead };
  });
  const { x, y } = placed(size);
  const boxes = [...places].map(([id, place]) => ({ id, ...placed(place), width, height }));
  return { style, width: x, height: y, boxes, edges };
}

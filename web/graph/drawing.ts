import type { GraphNode } from '../../src/dashboard/api.ts';
import { layOut, type Point } from './layout.ts';

export interface Drawing {
  style: keyof typeof styles;
  width: number;
  height: number;
  boxes: { id: string; x: number; y: number; width: number; height: number }[];
  /** With SVG paths. */
  edges: { from: string; to: string; line: string; arrowhead: string }[];
}

/** `width` grows to fit the longest label beside the node's icons and padding, which take `trim`. */
const styles = {
  roomy: { width: 224, trim: 72, height: 64, layerGap: 60, nodeGap: 28, flowsDown: false },
  /** One line to a node, for a large graph. */
  compact: { width: 140, trim: 44, height: 34, layerGap: 52, nodeGap: 10, flowsDown: false },
  /** For a narrow screen. */
  upright: { width: 116, trim: 44, height: 54, layerGap: 44, nodeGap: 8, flowsDown: true },
};

const mostRoomyNodes = 16;
const leastRoomAcross = 560;
const arrowLength = 7;
const letterWidth = 7.6;
const mostLetters = 28;

/** The layout in pixels, in the style that suits the graph's size and the width that there is `room` for. */
export function draw(nodes: readonly GraphNode[], room: number): Drawing {
  const style = room < leastRoomAcross ? 'upright' : nodes.length > mostRoomyNodes ? 'compact' : 'roomy';
  const { trim, height, layerGap, nodeGap, flowsDown } = styles[style];
  const letters = Math.min(mostLetters, Math.max(...nodes.map(({ label }) => label.length)));
  const width = Math.max(styles[style].width, trim + Math.ceil(letters * letterWidth));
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

import type { GraphNode } from '../../graph/order.ts';

/** A wider drawing is harder to follow than the names beside it. */
const mostLanes = 12;

/** A line that runs down from a node until its last dependant has been drawn. */
interface Lane {
  id: string;
  lastRow: number;
}

function cellOf(
  lane: Lane | undefined,
  isJoined: boolean,
  row: number,
  side: { left: boolean; right: boolean },
): string {
  if (!lane) return side.left && side.right ? '─' : ' ';
  if (!isJoined) return '│';
  const [ending, passing] = side.left && side.right ? '┴┼' : side.left ? '╯┤' : '╰├';
  return (lane.lastRow === row ? ending : passing) as string;
}

export function markOf({ dependsOn }: Pick<GraphNode, 'dependsOn'>): string {
  return dependsOn.length > 0 ? '●' : '○';
}

/**
 * A drawing of the edges for each node, to go before its line. Each node must come after those that it depends on.
 * `○` starts at once, and `●` waits for the lines that reach it. Undefined if the drawing would be too wide.
 */
export function drawLanes(nodes: readonly GraphNode[]): string[] | undefined {
  const lastRows = new Map(nodes.flatMap(({ dependsOn }, row) => dependsOn.map((id) => [id, row] as const)));
  const lanes: (Lane | undefined)[] = [];
  const rows = nodes.map(({ id, dependsOn }, row) => {
    const joined = lanes.flatMap((lane, column) => (lane && dependsOn.includes(lane.id) ? column : []));
    const free = lanes.findIndex((lane, column) => !lane && column > (joined[0] ?? -1));
    const own = joined.find((column) => lanes[column]?.lastRow === row) ?? (free < 0 ? lanes.length : free);
    const [first, last] = [Math.min(own, ...joined), Math.max(own, ...joined)];
    let text = '';
    for (let column = 0; column < Math.max(lanes.length, own + 1); column++) {
      const side = { left: column > first && column <= last, right: column >= first && column < last };
      text += column === own ? markOf({ dependsOn }) : cellOf(lanes[column], joined.includes(column), row, side);
      text += side.right ? '─' : ' ';
    }
    for (const column of joined) if (lanes[column]?.lastRow === row) lanes[column] = undefined;
    const lastRow = lastRows.get(id) ?? row;
    lanes[own] = lastRow > row ? { id, lastRow } : undefined;
    return text.trimEnd();
  });
  return lanes.length > mostLanes ? undefined : rows;
}

import type { MemberPhase, MemberStatus, ReleaseState } from '../../kinds/stack/status.ts';
import type { ReleaseRef } from '../../release/types.ts';
import { drawLanes, markOf } from './graph.ts';
import { type Colour, type Paint, printable } from './style.ts';

/** What stands beside a release in the drawing. */
interface Caption {
  state: string;
  colour: Colour;
  detail?: string;
}

export type Captioner = (release: ReleaseRef, state: ReleaseState) => Caption;

const colours: Record<MemberPhase, Colour> = {
  Pending: 'dim',
  Suspended: 'dim',
  Stopped: 'yellow',
  Progressing: 'cyan',
  Succeeded: 'green',
  Failed: 'red',
  RollingBack: 'yellow',
  RolledBack: 'yellow',
  Reversing: 'cyan',
  Removed: 'yellow',
};

/** As in `rolling back`. */
export function describePhase(phase: MemberPhase): string {
  return phase.replace(/\B[A-Z]/g, ' $&').toLowerCase();
}

export function captionOf({ phase, message }: ReleaseState): Caption {
  return { state: describePhase(phase), colour: colours[phase], detail: message?.split('\n', 1)[0] };
}

export function membersIn(status: object | undefined): MemberStatus[] {
  return (status as { members?: MemberStatus[] } | undefined)?.members ?? [];
}

/** A line for each member, and under it one for each of its subcharts and gates. */
function rowsOf(members: readonly MemberStatus[], caption: Captioner, gateCaption: (state: ReleaseState) => Caption) {
  const lanes = drawLanes(members.map(({ name: id, dependsOn }) => ({ id, dependsOn })));
  return members.flatMap((member, index) => {
    const { name, namespace, releaseName, subcharts = [], gates = [] } = member;
    const drawing = lanes?.[index] ?? markOf(member);
    const own = caption({ name: releaseName, namespace }, member);
    const after = !lanes && member.dependsOn.length > 0 ? `after ${member.dependsOn.join(', ')}` : '';
    const isAwaited = gates.length + subcharts.length > 0 && members.some(({ dependsOn }) => dependsOn.includes(name));
    const goingOn = isAwaited ? '│├┤┼○●' : '│├┤┼';
    const below = drawing.replace(/./g, (cell) => (goingOn.includes(cell) ? '│' : ' '));
    const inner = drawLanes(subcharts.map(({ name: id, dependsOn }) => ({ id, dependsOn }))) ?? subcharts.map(markOf);
    const innerWidth = Math.max(0, ...inner.map((text) => text.length));
    return [
      { drawing, name, ...own, detail: [own.detail, after].filter(Boolean).join('; ') },
      ...subcharts.map((subchart, row) => ({
        drawing: below,
        name: `  ${inner[row]?.padEnd(innerWidth)} ${subchart.name}`,
        ...caption({ name: subchart.releaseName, namespace }, subchart),
      })),
      ...gates.map((gate) => ({ drawing: below, name: `  gate ${gate.name}`, ...gateCaption(gate) })),
    ];
  });
}

interface DrawingOptions {
  paint: Paint;
  caption: Captioner;
  /** Default: the gate's phase. */
  gateCaption?: (state: ReleaseState) => Caption;
  /** Cuts each line to so many columns. */
  width?: number;
}

/** The lines of a Stack's graph. */
export function drawStack(members: readonly MemberStatus[], options: DrawingOptions): string[] {
  const { paint, caption, gateCaption = captionOf, width = Number.POSITIVE_INFINITY } = options;
  const rows = rowsOf(members, caption, gateCaption);
  const widthOf = (field: 'drawing' | 'name' | 'state'): number =>
    rows.reduce((most, row) => Math.max(most, row[field].length), 0);
  const widths = { drawing: widthOf('drawing'), name: widthOf('name'), state: widthOf('state') };
  return rows.map(({ drawing, name, state, colour, detail = '' }) => {
    const start = printable(`${drawing.padEnd(widths.drawing)} ${name.padEnd(widths.name)}  `);
    const line = printable(`${start}${state.padEnd(widths.state)}  ${detail}`)
      .trimEnd()
      .slice(0, width);
    const end = start.length + state.length;
    return line.slice(0, start.length) + (state && paint(colour, line.slice(start.length, end))) + line.slice(end);
  });
}

import { compared, isMet, type Target, wantedSpeedUp } from '../support/figures.ts';

const layout = { width: 900, labels: 400, plot: 380, top: 52, row: 28, bar: 16, bottom: 30 };
/** The chart has a ground of its own, since an image cannot know the colour of the page behind it. */
const style = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.ground { fill: #fff } .grid { stroke: #d1d9e0 } .goal { stroke: #1f2328; stroke-width: 2 }
.met { fill: #54aeff } .short { fill: #fb8f44 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .ground { fill: #0d1117 } .grid { stroke: #3d444d } .goal { stroke: #f0f6fc }
  .met { fill: #1f6feb } .short { fill: #bd561d }
}`;

const escaped = (text: string): string => text.replaceAll('`', '').replaceAll('&', '&amp;').replaceAll('<', '&lt;');

function text(x: number, y: number, words: string, anchor = 'start'): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${escaped(words)}</text>`;
}

function upright(kind: string, x: number, y: number, height: number): string {
  return `<path class="${kind}" d="M${x} ${y}v${height}"/>`;
}

function box(kind: string, x: number, y: number, width: number, height: number): string {
  return `<rect class="${kind}" x="${x}" y="${y}" width="${width}" height="${height}"/>`;
}

/** One bar for each target, from parity with the peer to Davit's speed-up, on a logarithmic scale. */
export function speedUpChart(targets: readonly Target[]): string {
  const { width, labels, plot, top, row, bar, bottom } = layout;
  const speedUpOf = ({ davit, peer }: Target): number => peer.seconds / davit;
  const powers = targets.flatMap((target) => [speedUpOf(target), wantedSpeedUp(target)]).map(Math.log2);
  const [least, most] = [Math.floor(Math.min(0, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const xOf = (speedUp: number): number => Math.round(labels + (plot * (Math.log2(speedUp) - least)) / (most - least));
  const plotHeight = targets.length * row;
  const height = top + plotHeight + bottom;

  const grid = Array.from({ length: most - least + 1 }, (_, step) => 2 ** (least + step)).flatMap((speedUp) => [
    upright('grid', xOf(speedUp), top, plotHeight),
    text(xOf(speedUp), top + plotHeight + 18, speedUp < 1 ? `1/${1 / speedUp}` : `${speedUp}x`, 'middle'),
  ]);
  const bars = targets.flatMap((target, index) => {
    const middle = top + index * row + row / 2;
    const [parity, end] = [xOf(1), xOf(speedUpOf(target))];
    return [
      text(labels - 16, middle + 4, `${target.work}, beside ${target.peer.name}`, 'end'),
      box(isMet(target) ? 'met' : 'short', Math.min(parity, end), middle - bar / 2, Math.abs(end - parity), bar),
      upright('goal', xOf(wantedSpeedUp(target)), middle - bar / 2 - 3, bar + 6),
      text(labels + plot + 12, middle + 4, compared(target.davit, target.peer.seconds)),
    ];
  });
  const title = "Davit's speed, as a multiple of its peer's";
  const legend = [
    text(labels - 16, 28, title, 'end'),
    box('met', labels, 17, 14, 14),
    text(labels + 20, 28, 'meets its target'),
    box('short', labels + 150, 17, 14, 14),
    text(labels + 170, 28, 'falls short'),
    upright('goal', labels + 270, 15, 18),
    text(labels + 278, 28, 'target'),
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" role="img">`,
    `<title>${title}</title>`,
    `<style>${style}\n</style>`,
    box('ground', 0, 0, width, height),
    ...legend,
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}

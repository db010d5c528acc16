import { expect, test } from 'vitest';
import { formatCell, mebibytes, seconds, times } from '../support/figures.ts';
import { speedUpChart } from './chart.ts';
import { fillPage, targetsOf } from './page.ts';

const section = (name, text = '') => `<!-- bench: ${name} -->\n${text}<!-- /bench -->\n`;
const target = (work, davit, goal) => ({ work, davit, peer: { name: 'Helm', seconds: 6 }, goal });
const results = {
  second: { machine: 'a laptop', seconds: 1, targets: [target('Slow <work>', 9, { timesAsLong: 1.25 })] },
  first: {
    machine: 'a laptop',
    seconds: 1,
    targets: [target('Quick', 2, { timesFaster: 3 })],
    tables: [{ header: ['Work', 'Time'], rows: [['$& more', seconds(0.25)]] }],
  },
};
const targets = targetsOf(results, ['first', 'second']);

test('replaces what lies between the markers, and nothing else', () => {
  const page = `Before\n${section('machine')}${section('targets', 'old\n')}Between\n${section('first')}${section('other')}`;
  const filled = fillPage(page, results, targets);
  expect(filled.split('\n').filter((line) => line && !/^(<!--|\|-|\| Work)/.test(line))).toEqual([
    'Before',
    'Measured on a laptop.',
    expect.stringContaining('(performance.svg)'),
    '| Quick | 2.00 s | Helm | 6.00 s | 3.00x faster | 3x faster | yes |',
    '| Slow <work> | 9.00 s | Helm | 6.00 s | 1.50x as long | at most 1.25x as long | **no** |',
    'Between',
    '| $& more | 250 ms |',
    'Not measured. Run `npm run bench -- other`.',
  ]);
  expect(fillPage(filled, results, targets)).toBe(filled);
});

test('refuses a page that has no place for a table', () => {
  expect(() => fillPage(section('machine') + section('targets'), results, targets)).toThrow('no marker for: first');
});

test('the chart marks a target that is missed, and escapes its label', () => {
  const chart = speedUpChart(targets);
  expect(chart).toMatch(/Quick, beside Helm<\/text>\n<rect class="met"/);
  expect(chart).toMatch(/Slow &lt;work>, beside Helm<\/text>\n<rect class="short"/);
});

test('figures have three digits', () => {
  const figures = [seconds(0.00065), seconds(0.9999), seconds(1234), times(99.99), mebibytes(279.6)];
  expect(figures.map(formatCell)).toEqual(['0.650 ms', '1.00 s', '1,234 s', '100x', '280 MiB']);
});

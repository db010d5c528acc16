import fc from 'fast-check';
import { expect, test } from 'vitest';
import { helmEvaluate, helmTemplate } from '../../test/support/helm-oracle.ts';
import {
  compareVersions,
  formatVersion,
  parseConstraint,
  parseStrictVersion,
  parseVersion,
  satisfies,
  tryParse,
} from './semver.ts';

const seed = Number(process.env.DAVIT_SEED ?? 1);
const pick = (...options) => fc.constantFrom(...options);
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
const suffix = joined(
  pick('', '', '', '', '-0', '-1', '-rc.1', '-rc.10', '-rc.2', '-rc', '-a-b', '-rc.x', '-99999999999999999999'),
  pick('', '', '', '+b.1'),
);
const dotted = (number) => fc.array(number, { minLength: 1, maxLength: 3 }).map((numbers) => numbers.join('.'));
const version = joined(pick('', '', 'v'), dotted(pick('0', '0', '1', '2', '01')), suffix);
const bound = joined(pick('', '', 'v'), dotted(pick('0', '0', '1', '2', 'x', '*', 'X')), suffix);
const term = fc.oneof(
  {
    weight: 9,
    arbitrary: joined(pick('', '=', '!=', '>', '<', '>=', '=>', '<=', '=<', '~', '~>', '^'), pick('', '', ' '), bound),
  },
  { weight: 1, arbitrary: joined(bound, pick(' - '), bound) },
);
const constraint = fc.oneof(term, term, joined(term, pick(' ', ', ', ',', ' || ', ' , ', '\t'), term));

test('ranges hold the same versions as in Helm', async () => {
  const versions = fc.sample(version, { seed, numRuns: 60 });
  const ranges = fc.sample(constraint, { seed, numRuns: 500 }).filter((text) => tryParse(parseConstraint, text));
  expect(ranges.length).toBeGreaterThan(480);
  const { results, error } = await helmEvaluate(
    ['{{ range $r := .Values.ranges }}{{ range $.Values.versions }}{{ semverCompare $r . | int }}{{ end }} {{ end }}'],
    { values: JSON.stringify({ versions, ranges }) },
  );
  expect(error).toBeUndefined();
  const rows = results[0].toString().split(' ');
  const ours = ranges.map((range) => `${range}: ${versions.map((one) => Number(satisfies(one, range))).join('')}`);
  expect(ours).toEqual(ranges.map((range, index) => `${range}: ${rows[index]}`));
});

test('versions print and compare as in Helm', async () => {
  const versions = fc.sample(version, { seed, numRuns: 80 });
  const { results } = await helmEvaluate(
    [
      '{{ range $a := .Values.versions }}{{ semver $a }}{{ range $.Values.versions }} {{ (semver $a).Compare (semver .) }}{{ end }};{{ end }}',
    ],
    { values: JSON.stringify({ versions }) },
  );
  const parsed = versions.map(parseVersion);
  const ours = parsed.map((a) => `${formatVersion(a)} ${parsed.map((b) => compareVersions(a, b)).join(' ')};`);
  expect(ours.join('')).toBe(results[0].toString());
});

test('Helm accepts whatever odd text we accept', async () => {
  const noise = fc.string({
    unit: pick('1', '0', '.', '.', 'x', ' ', ' - ', '-', '|', '||', ',', '>', '=', '^', 'v', '+'),
    maxLength: 8,
  });
  const ranges = fc.sample(noise, { seed, numRuns: 20_000 }).filter((text) => tryParse(parseConstraint, text));
  const { results, error } = await helmEvaluate(
    ['{{ range .Values.ranges }}{{ semverCompare . "1.0.1" | int }}{{ end }}'],
    {
      values: JSON.stringify({ ranges }),
    },
  );
  expect(error).toBeUndefined();
  expect(ranges.length).toBeGreaterThan(300);
  expect(ranges.map((range) => Number(satisfies('1.0.1', range))).join('')).toBe(results[0].toString());
});

test.each([
  ['', '1.0.0'],
  ['3 ||1 - 2', '1.0.0'],
  ['1 1 - 2', '1.0.0'],
  ['1\v2', '1.0.0'],
  ['1|2', '1.0.0'],
  ['>=1,,<2', '1.0.0'],
  ['1.1 '.repeat(129), '1.0.0'],
  [`${'1||'.repeat(32)}1`, '1.0.0'],
  ['1', '1.0.0-01'],
  ['1', '1.0.0.0'],
  ['1', '99999999999999999999'],
  ['1', `1.0.0-${'a'.repeat(251)}`],
])('refusal %# has the words of Helm', async (range, text) => {
  const template = `{{ semverCompare ${JSON.stringify(range)} ${JSON.stringify(text)} }}`;
  const { error } = await helmTemplate({ files: { 'templates/a.yaml': template } });
  expect(() => parseConstraint(range)(parseVersion(text))).toThrow(/error calling semverCompare: (.*)/.exec(error)[1]);
});

test.each([
  ['', 'version string empty'],
  ['1.2', 'invalid semantic version'],
  ['v1.2.3', 'invalid characters in version'],
  ['1.02.3', 'version segment starts with 0'],
  ['1.2.3-a..b', 'invalid prerelease string'],
  ['1.2.3+a_b', 'invalid metadata string'],
])('strict parsing refuses %j', (text, message) => {
  expect(() => parseStrictVersion(text)).toThrow(message);
});

test('strict parsing keeps every part', () => {
  expect(parseStrictVersion('1.2.3-rc-1.0+b-7')).toMatchObject({
    major: 1n,
    minor: 2n,
    patch: 3n,
    prerelease: 'rc-1.0',
    metadata: 'b-7',
  });
});

test('a long run of spaces does not make the parser backtrack', () => {
  expect(() => parseConstraint(`${'1         '.repeat(50)}!`)).toThrow('improper constraint');
});

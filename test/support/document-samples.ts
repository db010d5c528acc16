import fc from 'fast-check';

const pick = <T>(...choices: T[]): fc.Arbitrary<T> => fc.constantFrom(...choices);
const joined = (part: fc.Arbitrary<string>, maxLength: number, separator = ''): fc.Arbitrary<string> =>
  fc.array(part, { maxLength, size: 'max' }).map((parts) => parts.join(separator));

const TYPED_WORDS =
  `y Yes NO on Off true FALSE tRue null ~ Null 0 -0 -0.0 7 +1 089 0755 0o17 0x1F -0x1f 0b11 0b-1 1_000 1e3
  1.50 .5 ._5 1. 1e999 1e-7 1:30 12:30:45 1:60 2001-01-01 2001-02-30 2001-1-1T1:2:3Z 1234567.5 9007199254740993
  9223372036854775808 18446744073709551616 -9223372036854775809 .inf -.Inf .nan << = __proto__`.split(/\s+/);
const word = fc.oneof(
  { weight: 5, arbitrary: pick('a', 'b', 'c', 'key', 'two words', 'a:b', 'a#b', '-a', 'é', 'http://x/y?z=1') },
  { weight: 2, arbitrary: pick(...TYPED_WORDS) },
  { weight: 1, arbitrary: joined(pick(...Array.from('0189-+._exob:')), 5).map((text) => text || '0') },
);
const quoted = fc.oneof(
  joined(pick('a', ' ', "''", '"', '\\', '\n', '\n  ', '\t', '#', ': '), 4).map((text) => `'${text}'`),
  joined(
    pick('a', ' ', '\\"', "'", '\\n', '\\\n ', '\n', '\n  ', '\\x41', '\\u00e9', '\\U0001F600', '\\ ', '\\_'),
    4,
  ).map((text) => `"${text}"`),
);
const properties = fc.oneof(
  { weight: 40, arbitrary: pick('') },
  { weight: 3, arbitrary: pick('&x ', '&z ') },
  {
    weight: 1,
    arbitrary: pick('!!str ', '!!int ', '!!float ', '!!null ', '!!binary ', '! ', '!a ', '&x !!str ', '!!map '),
  },
);
const withProperties = (node: fc.Arbitrary<string>): fc.Arbitrary<string> =>
  fc.tuple(properties, node).map((parts) => parts.join(''));
const scalar = fc.oneof(
  { weight: 20, arbitrary: withProperties(word) },
  { weight: 5, arbitrary: withProperties(quoted) },
  { weight: 1, arbitrary: pick('*x', '*y') },
);
const key = fc.oneof({ weight: 10, arbitrary: pick('a', 'b', 'c', 'd', '"e"', 'f ') }, scalar);

function flow(depth: number): fc.Arbitrary<string> {
  if (depth === 0) return scalar;
  const inner = fc.oneof(scalar, scalar, flow(depth - 1));
  const pair = fc
    .tuple(pick('', '', '', '? '), key, pick(': ', ': ', ' : ', ':\n', ':'), inner)
    .map((parts) => parts.join(''));
  const entries = (entry: fc.Arbitrary<string>): fc.Arbitrary<string> =>
    fc
      .tuple(
        fc.array(entry, { maxLength: 3 }),
        pick(', ', ',', ',\n', ', # note\n  ', '\t, '),
        pick('', '', ' ', '\n', ','),
      )
      .map(([items, separator, tail]) => items.join(separator) + tail);
  return withProperties(
    fc.oneof(
      entries(fc.oneof(inner, inner, pair)).map((text) => `[${text}]`),
      entries(fc.oneof(pair, pair, pair, key)).map((text) => `{${text}}`),
    ),
  );
}

const blockScalar = fc
  .tuple(
    pick('|', '>', '|-', '>-', '|+', '>+', '|2', '>1-', '| # note'),
    joined(pick('\ntext', '\ntext', '\nmore text ', '\n', '\n  deeper', '\n\ttab', '\n# hash', '\n '), 5),
  )
  .map((parts) => parts.join(''));
const lineEnd = pick('', '', '', '', '', '', ' ', ' # note', '\n', '\n# note', '\t');
const margin = pick('  ', '  ', ' ', '    ');
const shifted = (text: string, by: string): string => text.replaceAll('\n', `\n${by}`);

function block(depth: number): { map: fc.Arbitrary<string>; list: fc.Arbitrary<string> } {
  const inline = fc.oneof(scalar, scalar, scalar, flow(2), blockScalar, pick('', 'folded\nline', 'gap\n\nline'));
  const inner = depth === 0 ? undefined : block(depth - 1);
  const nested = inner ? fc.oneof(inner.map, inner.list) : inline;
  const below = fc.tuple(properties, nested, margin).map(([front, text, by]) => ` ${front}${shifted(`\n${text}`, by)}`);
  const beside = fc.tuple(inline, margin).map(([text, by]) => ` ${shifted(text, by)}`);
  const level = inner ? inner.list.map((text) => `\n${text}`) : beside;
  const compact = nested.map((text) => ` ${shifted(text, '  ')}`);
  const entry = fc.oneof(
    { weight: 12, arbitrary: fc.tuple(key, pick(':'), fc.oneof(beside, beside, below, level), lineEnd) },
    { weight: 1, arbitrary: fc.tuple(pick('?'), beside, pick('\n:'), compact) },
    {
      weight: 1,
      arbitrary: fc.tuple(pick('<<: *x', '<<: [*x, *y]', '<<: {a: 9, z: 9}', '<<: [{a: 1}, {a: 2, b: 2}]')),
    },
  );
  const item = fc.tuple(pick('-'), fc.oneof(beside, compact, below), lineEnd);
  const lines = (line: fc.Arbitrary<string[]>): fc.Arbitrary<string> =>
    fc.array(line, { minLength: 1, maxLength: 3 }).map((all) => all.map((parts) => parts.join('')).join('\n'));
  return { map: lines(entry), list: lines(item) };
}

const { map, list } = block(2);
const head = pick('', '', '', '---\n', '# note\n', '\ufeff', '%YAML 1.1\n---\n', '%TAG !e! tag:yaml.org,2002:\n---\n');
const anchors = pick('', 'x: &x {a: 0, q: [1]}\nw: &y {b: 0}\n', 'x: &x {a: 0}\nw: &y 5\n');
const wellFormedYaml = fc
  .tuple(
    head,
    fc.oneof({ weight: 6, arbitrary: fc.tuple(anchors, map).map((parts) => parts.join('')) }, list, flow(2)),
    pick('', '\n', '\n', '\n\n', '\n...\n', '\n---\nnext: ['),
    pick('\n', '\n', '\n', '\n', '\r\n'),
  )
  .map(([start, body, end, newline]) => (start + body + end).replaceAll('\n', newline));

/** `text` after a slip or two of the hand. */
function damaged(text: fc.Arbitrary<string>, slip: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const edit = fc.tuple(fc.integer({ min: 0, max: 999 }), pick(0, 0, 1, 2), slip);
  return fc.tuple(text, fc.array(edit, { minLength: 1, maxLength: 2 })).map(([original, edits]) =>
    edits.reduce((result, [place, removed, inserted]) => {
      const at = Math.floor((place / 1000) * (result.length + 1));
      return result.slice(0, at) + inserted + result.slice(at + removed);
    }, original),
  );
}

const yamlSlip = pick(
  '',
  '',
  ...Array.from(' \n\t:-?#,[]{}&*!|>\'"%@\\\r\x85\u2028'),
  ': ',
  '- ',
  '? ',
  '\n ',
  '\n---\n',
  '\n\t',
);

/** YAML that is valid, odd or broken. */
export const yamlText = fc.oneof(
  { weight: 3, arbitrary: wellFormedYaml },
  { weight: 3, arbitrary: damaged(wellFormedYaml, yamlSlip) },
  { weight: 1, arbitrary: joined(fc.oneof(yamlSlip, pick('a', 'a: ', '\n', ' ')), 10) },
);

const character = pick(...Array.from(' \n:#-?\'"\\,[]{}&*!|>%@`<=aZ09_.\t\r\0\x1b\x7f\x85\xa0é日\u2028\ufeff\ufffd😀'));
const prose = joined(pick('lorem ', 'ipsum dolor ', 'consectetur-adipiscing ', ' ', "it's ", 'é ', 'sit amet, '), 30);
const text = fc.oneof(
  word,
  joined(character, 4),
  fc
    .tuple(joined(character, 1), prose, joined(character, 2), prose, joined(character, 1))
    .map((parts) => parts.join('')),
  joined(pick('line', '', ' indented', 'a: b', 'end'), 4, '\n'),
);
// Helm orders keys differently from run to run where a letter follows a digit, or digits overflow an int64.
const mapKey = fc.oneof(
  {
    weight: 4,
    arbitrary: fc
      .tuple(joined(pick(...Array.from('abB_-.é')), 2), joined(pick(...Array.from('0129')), 3))
      .map((parts) => parts.join('')),
  },
  { weight: 1, arbitrary: text.filter((key) => !/\d\p{L}|\d{19}/u.test(key)) },
);
const number = fc.oneof(
  fc.integer(),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  pick(0, 1, 0.5, 1e6, 1e-5, 1e19, 1e20, 1e21, 2 ** 53, 2 ** 63, -(2 ** 63), 2 ** 64, 1234567.5),
);

function data(depth: number): fc.Arbitrary<unknown> {
  const leaf = fc.oneof(text, text, text, number, pick(true, false, null));
  if (depth === 0) return leaf;
  const inner = data(depth - 1);
  const table = fc.dictionary(mapKey, inner, { maxKeys: 4 });
  return fc.oneof(leaf, table, table, fc.array(inner, { maxLength: 3 }), fc.array(table, { maxLength: 2 }));
}

/** Valid JSON whose strings, keys and numbers are hard to write in other formats. */
export const jsonData = data(3).map((value) => JSON.stringify(value));

/** JSON that is valid or broken. */
export const jsonText = fc.oneof(
  data(1).map((value) => JSON.stringify(value, undefined, 1)),
  damaged(
    data(2).map((value) => JSON.stringify(value).replace(/[^ -~]|[a-z ]{8,}/g, 'x')),
    pick('', ...Array.from(' \n\t:,[]{}"\'\\-+.0e1tné'), '\\u', '\\ud83d', '\\ude00', 'e999', 'null'),
  ),
);

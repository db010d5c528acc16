import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { entriesOf, summarizeIndex } from './index-summary.ts';

const summarize = (text) => summarizeIndex(Buffer.from(text), 'index.yaml', new AbortController().signal);
const entry = (name, patch) => ({ version: `1.0.${patch}`, url: `${name}-1.0.${patch}.tgz`, digest: `d${patch}` });
const counts = { web: 700, 'web-é': 2, db: 300 };
const expected = (name) => Array.from({ length: counts[name] }, (_, patch) => entry(name, patch));
const item = ({ version, url, digest }) => ({
  annotations: { changes: `- kind: added\n- entries:\n${'  long text\n'.repeat(30)}` },
  dependencies: [{ name: 'common', version: '9.9.9' }],
  digest,
  urls: [url],
  version,
});
const index = {
  apiVersion: 'v1',
  entries: { empty: [], ...Object.fromEntries(Object.keys(counts).map((name) => [name, expected(name).map(item)])) },
  generated: '2026-01-01T00:00:00Z',
};
const asHelmWrites = dump(index, { noArrayIndent: true });
const lastItem = '  - {version: 2.0.0, urls: [*far]}\n';

test.each([
  ["Helm's layout", asHelmWrites, true],
  ['indented lists', dump(index, { indent: 4 }), true],
  [
    'a BOM, CRLF and comments',
    `\ufeff---\n${asHelmWrites.replaceAll('\n  - ', '\n# next\n  - ')}`.replaceAll('\n', '\r\n'),
    true,
  ],
  ['JSON', JSON.stringify(index, undefined, 2), false],
  ['flow style', dump(index, { flowLevel: 1 }), false],
])('an index with %s gives every entry', async (_, text, inPieces) => {
  const summary = await summarize(text);
  for (const name of Object.keys(counts)) expect(entriesOf(summary, name)).toEqual(expected(name));
  expect(entriesOf(summary, 'we')).toEqual([]);
  // A chart that spans several pieces has a line for each.
  expect(summary.toString().split('\n"web"\t').length > 2).toBe(inPieces);
});

test('an alias may be far from its anchor', async () => {
  const text = `x: &far far.tgz\n${asHelmWrites.replace('generated:', `${lastItem}generated:`)}`;
  expect(entriesOf(await summarize(text), 'db').at(-1)).toEqual({ version: '2.0.0', url: 'far.tgz' });
});

test('entries that cannot be downloaded are left out', async () => {
  const text =
    'apiVersion: v1\nentries:\n  web:\n  -\n  - {version: 1.0.0}\n  - {urls: [a]}\n  - {version: 2, urls: [b]}\n  db:\n';
  expect(entriesOf(await summarize(text), 'web')).toEqual([{ version: '2', url: 'b' }]);
});

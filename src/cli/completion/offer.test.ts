import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { offerFor } from './offer.ts';
import { readShellLine, typed } from './shell-line.ts';

async function offered(line: string) {
  const invocation = { env: { KUBECONFIG: '/nonexistent' }, signal: new AbortController().signal };
  const { kind, candidates } = await offerFor(readShellLine(line, {}).words, invocation);
  return kind === 'words' ? candidates.map(({ word }) => word) : kind;
}

it.each([
  ['up', ['upgrade', 'update']],
  ['run', []],
  ['help sta', ['status']],
  ['-n shop li', ['list']],
  ['--kubeconfig ', 'files'],
  ['get m', ['manifest', 'metadata']],
  ['get -n shop v', ['values']],
  ['get values web --a', ['--all']],
  ['ls --fa', ['--failed']],
  ['list --qp', []],
  ['list -o ', ['table', 'json', 'yaml']],
  ['list -Ao j', ['json']],
  ['list --output=y', ['yaml']],
  ['list --failed=', ['true', 'false']],
  ['list --nonsense=', []],
  ['list --max ', []],
  ['install web . --dry-run=s', ['server']],
  ['install web ', 'files'],
  ['install --dry-run web ', 'files'],
  ['template ./ch', 'files'],
  ['upgrade --set a=b -i web ', 'files'],
  ['apply -f ', 'files'],
  ['apply --filename=re', 'files'],
  ['import a b ', 'files'],
  ['import -- -', 'files'],
  ['sandbox up --dir ', 'folders'],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['nonsense ', []],
  ['status ', []],
])('completes "davit %s"', async (line, expected) => {
  expect(await offered(line)).toEqual(expected);
});

describe('a shell line', () => {
  it.each([
    ['a  b ', ['a', 'b', '']],
    [`a "b c" 'd\\' e\\ f ""`, ['a', 'b c', 'd\\', 'e f', '']],
    ['a \\\n b', ['a', 'b']],
    [`~/x "$HOME/y" \${HOME}z '$HOME' a~/`, ['/h/x', '/h/y', '/hz', '$HOME', 'a~/']],
  ])('%s is split', (line, words) => {
    expect(readShellLine(line, { HOME: '/h' }).words).toEqual(words);
  });

  it('is read back as it was typed, by bash too', () => {
    const texts = fc.sample(fc.string({ minLength: 1 }), { seed: 9, numRuns: 200 });
    const cases = texts.flatMap((text) => ['', '"', "'"].map((quote) => ({ text, quote })));
    const line = cases.map(({ text, quote }) => quote + typed(text, quote) + quote).join(' ');
    const expected = cases.map(({ text }) => text);
    expect(readShellLine(line, {}).words).toEqual(expected);
    expect(execFileSync('bash', ['-c', `printf '%s\\n' ${line}`], { encoding: 'utf8' })).toBe(
      `${expected.join('\n')}\n`,
    );
  });
});

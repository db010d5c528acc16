// What can be checked in the manual without a cluster. test/full/manual.test.ts runs its examples.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { commandGroups } from '../src/cli/command-groups.ts';
import { createProgram } from '../src/cli/program.ts';
import { problemOf } from '../src/controller/status.ts';
import { readYaml, readYamlDocuments } from '../src/go/yaml/read.ts';
import { parseWatches } from '../src/kinds/watched/watches-file.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { resourceKinds } from '../src/spec/kinds.ts';
import { parseResource, parseResources } from '../src/spec/resources.ts';
import { invocation, parseCommandLine, withDescendants } from '../test/support/command-lines.ts';
import { filesUnder, isShell, matchesShown, pages, root, stepsOf, textOf } from '../test/support/manual.ts';

const resource = (kind, spec) => parseResource({ apiVersion, kind, metadata: { name: 'example' }, spec });
const chart = { path: 'chart' };

/** How a YAML block with the mark `part` is completed and checked. */
const parts = {
  release: (text) => resource('Release', { chart, ...(readYaml(text) as object) }),
  charts: (text) => readYaml(text).map((chart) => resource('Release', { chart })),
  members: (text) => resource('Stack', { releases: readYaml(text) }),
  member: (text) => resource('Stack', { releases: [{ name: 'web', chart, ...(readYaml(text) as object) }] }),
  middleware: (text) => resource('Platform', { domain: 'example.com', admins: ['alice'], middleware: readYaml(text) }),
  watches: (text) => parseWatches(Buffer.from(text), 'watches.yaml', {}),
  controller: (text) => expect(readYaml(textOf('deploy/values.yaml'))).toMatchObject(keysOf(readYaml(text))),
};

function keysOf(values) {
  const entryOf = ([key, value]) => [key, value.constructor === Object ? keysOf(value) : expect.anything()];
  return Object.fromEntries(Object.entries(values).map(entryOf));
}

/** Each use of `davit` as a command, up to the shell's next operator. */
const davitLinesIn = (script) =>
  [...script.matchAll(/(?:^|[|(&] ?)(?:\w+=\S+ )*(davit [^|&)>#\n]*)/gm)].map(([, line]) => line.trim());

async function checkScript(script) {
  execFileSync('bash', ['-n'], { input: script });
  for (const line of davitLinesIn(script)) await expect(parseCommandLine(line), line).resolves.toBeDefined();
  const { scripts } = JSON.parse(textOf('package.json'));
  for (const [, name] of script.matchAll(/\bnpm run ([\w:-]+)/g)) expect(Object.keys(scripts)).toContain(name);
}

async function checkBlock(block) {
  const { language, marks, text, place } = block;
  expect(['file', 'part', 'fails', 'only-parsed', 'covered-by']).toEqual(expect.arrayContaining(Object.keys(marks)));
  expect(marks['only-parsed'], 'the reason why it is not run').not.toBe('');
  if (isShell(block)) for (const { script } of stepsOf(block)) await checkScript(script);
  else if (language === 'yaml' && 'only-parsed' in marks) readYamlDocuments(text);
  else if (language === 'yaml' && marks.part) parts[marks.part](text);
  else if (language === 'yaml') parseResources(text, place);
  else if (language === 'json') JSON.parse(text);
  else if (language === 'dockerfile') await checkScript(JSON.parse(/^ENTRYPOINT (.*)/m.exec(text)[1]).join(' '));
  else if (marks['covered-by']) expect(textOf(marks['covered-by'])).not.toBe('');
  else expect({ language, marks }, 'a block that nothing checks').toEqual({ language: 'ts', marks: {} });
}

/** As GitHub makes them. */
const anchorsOf = ({ prose }) =>
  [...prose.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function linksOf({ path, prose }) {
  return [...prose.replace(/`[^`\n]*`/g, '').matchAll(/\]\(([^)]+)\)|\bsrc(?:set)?="([^"]+)"/g)]
    .map(([, link, source]) => link ?? source)
    .filter((link) => !/^https?:/.test(link))
    .map((link) => link.split('#'))
    .map(([file, anchor]) => ({ target: file ? join(dirname(path), file) : path, anchor }));
}

const commandNames = commandGroups.flatMap(({ commands }) => commands.map(({ name }) => name));
beforeAll(() => Promise.all(commandNames.map((name) => createProgram(name, invocation))));

describe.each(pages)('$path', (page) => {
  it.for(page.blocks)('has a sound block at $place', checkBlock);

  it('links to files and headings that exist', () => {
    const isBroken = ({ target, anchor }) =>
      anchor ? !anchorsOf(pages.find(({ path }) => path === target)).includes(anchor) : !existsSync(join(root, target));
    expect(linksOf(page).filter(isBroken)).toEqual([]);
  });

  it('names commands that exist, with their own flags', async () => {
    for (const [, line] of page.prose.matchAll(/`(davit [^`]+)`/g)) {
      const [command] = davitLinesIn(line.replace('\\|', '|').replace('help COMMAND', 'version'));
      // In a sentence, a command may lack its arguments.
      await parseCommandLine(command).catch(({ code, message }) =>
        expect(code, `${line}: ${message}`).toMatch(/missing|\.help$/i),
      );
    }
  });
});

it('the README links to every page', () => {
  const linked = linksOf(pages[0]).map(({ target }) => target);
  expect(pages.slice(1).filter(({ path }) => !linked.includes(path))).toEqual([]);
});

it('every kind has an example', () => {
  const examples = pages.flatMap(({ blocks }) => blocks.filter(({ marks }) => marks.file).map(({ text }) => text));
  for (const { kind } of resourceKinds) expect(examples.join('')).toContain(`\nkind: ${kind}\n`);
});

it('every flag that stands alone in the manual is one that a command takes', async () => {
  const programs = await Promise.all(commandNames.map((name) => createProgram(name, invocation)));
  const flags = programs.flatMap(withDescendants).flatMap(({ options }) => options.map(({ long }) => long));
  // An executor's, the benchmarks', the soak's, kubectl's and Operator SDK's.
  const others =
    /^--(spec|action|interval|data|configmap-.*|corpus|results|quick|minutes|sabotage|pause|keep|cascade|zap-)$/;
  const named = pages.flatMap(({ prose }) => [...prose.matchAll(/`(--[a-z][\w-]*)/g)].map(([, flag]) => flag));
  expect(named.filter((flag) => !flags.includes(flag) && !others.test(flag))).toEqual([]);
});

it('the troubleshooting page has the reasons that the source can give, and no others', () => {
  const sources = filesUnder('src', '.ts').filter((file) => !/\.test\.ts$|^src\/(cli|dashboard|sandbox)\//.test(file));
  const source = sources.map(textOf).join('\n');
  const literals = (places, shape) =>
    [...source.matchAll(places)]
      .flatMap(([text]) => [...text.matchAll(/(?<!== |With\()'([\w-]+)'/g)].map(([, word]) => word))
      .filter((word) => shape.test(word));
  const codes = literals(
    /(?:new (?:DavitError|\w*Failure|SecretRace)\(|super\(|\bcode: )[^,;}]*/g,
    /^(?!custom$)[a-z-]+$/,
  );
  const reasons = literals(
    /\breason(?::| =) [^,;}]*|\boperate\(pass,.*|\beventReasons: [^}]*|\btype (?:Stack)?Phase = .*/g,
    /^[A-Z][a-z]/,
  );
  const given = [...reasons, ...codes.map((code) => problemOf({ code, message: '' }).reason)];
  const tables = textOf('docs/troubleshooting.md')
    .match(/^\| Reason \|.*\n(\|.*\n)+/gm)
    .join('');
  const listed = tables
    .match(/^\| `.*? \|/gm)
    .join('')
    .match(/\w+/g);
  expect(listed.toSorted()).toEqual([...new Set(given)].sort());
});

it.for([
  ['a  b\nc\n', 'a b\nc', true],
  ['a\nb\nc\n', '...\nb\n...', true],
  ['a 12 b\n', 'a ... b', true],
  ['a\nb\n', 'a', false],
  ['a\nb\n', 'b\n...\na', false],
  ['axb\n', 'a.b', false],
])('the output %j, shown as %j, matches: %j', ([output, shown, matches]) => {
  expect(matchesShown(output, shown)).toBe(matches);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chartOf, printedFor, seeded } from '../../test/support/chart-builder.ts';
import { helmTemplate } from '../../test/support/helm-oracle.ts';
import { INSTALL_ORDER, joinManifest, parseManifest } from './manifest.ts';
import { renderChart } from './render.ts';

const hook = (events) => `kind: Job\nmetadata: {annotations: {helm.sh/hook: ${events}}}`;

test('generated files are split, sorted and printed as by Helm', async () => {
  const kind = fc.constantFrom(...INSTALL_ORDER, 'Zebra', 'Ant', 'ant', '""', '7').map((name) => `kind: ${name}`);
  const body = fc.oneof(
    { weight: 3, arbitrary: kind },
    fc.constantFrom('# comment', '', 'a: |\n  text', 'Kind: Secret', 'a: b\n...', 'null'),
    fc.constantFrom('" Test-Success,post-install"', 'pre-delete', 'crd-install', '""').map(hook),
  );
  const separator = fc.constantFrom(
    '\n---\n',
    ' \n\n--- \n\n',
    '\r\n---\r\n',
    '\n---',
    '\n--- # c\n',
    '\n---\n---\n',
    '\n---\u00a0',
  );
  const file = fc
    .tuple(
      fc.constantFrom('', '---\n', '\n\n---', ' \n'),
      body,
      fc.array(fc.tuple(separator, body), { maxLength: 3 }),
      fc.constantFrom('', '\n', ' \n\n', '\n---'),
    )
    .map((parts) => parts.flat(2).join(''));
  const renders = (text) => {
    try {
      return printedFor({ 'templates/a': text }) !== '';
    } catch {
      return false;
    }
  };
  const texts = fc.sample(file, seeded(300));
  const files = Object.fromEntries(texts.filter(renders).map((text, index) => [`templates/${index}.yaml`, text]));
  expect(Object.keys(files).length).toBeGreaterThan(texts.length / 2);
  expect(await helmTemplate({ files })).toEqual({ output: printedFor(files) });
  for (const text of texts.filter((one) => !renders(one)).slice(0, 3))
    expect((await helmTemplate({ files: { 'templates/a': text } })).error, text).toMatch(/YAML parse error/);

  const { manifest, documents } = renderChart(chartOf(files));
  expect(parseManifest(manifest)).toEqual(documents);
  expect(joinManifest(parseManifest(manifest))).toBe(manifest);
});

test('reads a manifest that a post-renderer wrote', () => {
  const manifest = 'kind: A\nsize: 9007199254740993\n---\nkind: B\n---\n# Source: c/t\nkind: C\n---\nkind: D\n';
  expect(parseManifest(manifest).map(({ path, object }) => [path, object])).toEqual([
    ['', { kind: 'A', size: 9007199254740993n }],
    ['', { kind: 'B' }],
    ['c/t', { kind: 'C' }],
    ['c/t', { kind: 'D' }],
  ]);
  expect(parseManifest('')).toEqual([]);
});

test('a block of text at the end of a document keeps its newline, as when Helm installs it', () => {
  const { documents } = renderChart(chartOf({ 'templates/a.yaml': 'a: |\n  x\n---\na: |+\n  x\n' }));
  expect(documents.map(({ object }) => object.a)).toEqual(['x\n', 'x\n\n']);
});

test('millions of tiny documents hit a limit', () => {
  expect(() => printedFor({ 'templates/a.yaml': '{{ repeat 2000000 "---\\na: 1\\n" }}' })).toThrow(/memory limit/);
});

test("reads a hook's weight and policies", () => {
  const annotations = 'helm.sh/hook: "pre-install, test-success", helm.sh/hook-weight: -5';
  const policies =
    'helm.sh/hook-delete-policy: "Hook-Failed, hook-succeeded", helm.sh/hook-output-log-policy: hook-failed';
  const { hooks, warnings } = renderChart(
    chartOf({
      'templates/a.yaml': `kind: Pod\nmetadata: {name: a, annotations: {${annotations}, ${policies}}}`,
      'templates/b.yaml': hook('post-install, helm.sh/hook-weight: "1.5"'),
      'templates/c.yaml': hook('crd-install'),
    }),
  );
  expect(hooks).toMatchObject([
    {
      name: 'a',
      kind: 'Pod',
      events: ['pre-install', 'test'],
      weight: -5,
      deletePolicies: ['hook-failed', 'hook-succeeded'],
      outputLogPolicies: ['hook-failed'],
    },
    { kind: 'Job', weight: 0, deletePolicies: [] },
  ]);
  expect(warnings).toEqual(['oracle/templates/c.yaml: left out, since "crd-install" is not a hook event']);
});

test.each([
  ['kind: Secret\npassword: hunter2: x', /^oracle\/templates\/a.yaml is not valid YAML at line 2, column 18 /],
  ['hunter2', /gives a document that is not a map/],
  ['metadata: {annotations: {a: [hunter2]}}', /metadata.annotations.a must be text/],
  ['metadata: hunter2', /metadata must be a map/],
])('refuses the output %j without quoting it', (text, message) => {
  expect(() => printedFor({ 'templates/a.yaml': text })).toThrow(message);
  expect(() => printedFor({ 'templates/a.yaml': text })).not.toThrow(/hunter2/);
});

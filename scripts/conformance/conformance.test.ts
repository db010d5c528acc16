import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chartYaml, under } from '../../test/support/chart-builder.ts';
import { inTemporaryFolder, writeFiles } from '../../test/support/helm-oracle.ts';
import { firstDifference } from './compare.ts';

test.each([
  [['a\nb'], 'a\nb', undefined],
  [['a\nb'], 'a\nb\n', /line 3/],
  [['# Source: x\nb'], '# Source: x\nc', /line 2, in x\n {2}helm: {2}"b"\n {2}davit: "c"/],
  [['a\n1\nb', 'a\n2\nb'], 'a\n3\nb', undefined],
  [['a\n1\nb', 'a\n2\nb'], 'a\n3\nc', /line 3/],
  [['a\n1\nb', 'a\n2\nb'], 'a\nb', /2 lines, where Helm has 3/],
  [['a\n1\nb', 'a\n2\n2\nb'], 'a\n3\n3\n3\nb', undefined],
])('Helm %j against %j', (runs, davit, expected) => {
  expect(firstDifference(runs, davit)).toEqual(expected && expect.stringMatching(expected));
});

test('reports each kind of case, and fails if one disagrees', () =>
  inTemporaryFolder(async (folder) => {
    const chart = (name, template, more) =>
      under(name, { 'Chart.yaml': chartYaml(name), 'templates/a.yaml': template, ...more });
    const subchart = { 'charts/db/Chart.yaml': chartYaml('db'), 'charts/db/values.yaml': 'cpu: 1' };
    await writeFiles(folder, {
      ...chart('random', 'a: {{ randAlphaNum 20 | quote }}'),
      ...chart('failing', '{{ fail "no" }}'),
      ...chart('nulls', '# {{ .Values }}', { 'values.yaml': 'db: {cpu: null}', ...subchart }),
      'cases.json': JSON.stringify([
        { chart: 'random', expect: 'random' },
        { chart: 'failing', expect: 'error' },
        { chart: 'nulls', expect: 'same' },
        { chart: 'random', expect: 'same' },
      ]),
    });
    const script = join(import.meta.dirname, '../conformance.ts');
    const words = ['--import', 'tsx', script, folder];
    const { status, stdout } = spawnSync(process.execPath, words, { encoding: 'utf8' });
    expect(stdout).toMatch(/^NOTE nulls: /m);
    expect(stdout).toMatch(/^FAIL random: line 3, in random\/templates\/a.yaml/m);
    expect(stdout).toMatch(/^3 of 4 cases agree with Helm, 1 of them but for a parent chart's nulls$/m);
    expect(status).toBe(1);
  }));

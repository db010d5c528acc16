import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { archiveOf, chartOf, chartYaml, seeded } from '../../test/support/chart-builder.ts';
import { DavitError } from '../base/error.ts';
import { filesFromArchive } from './archive.ts';
import { chartFromFiles } from './load.ts';

const MIB = 1024 * 1024;
const namesOf = (files) => files.map(({ name }) => name);

describe('an archive', () => {
  test('loses its top folder, its byte order marks and its folder entries', () => {
    const archive = archiveOf([
      { name: 'web/', type: '5' },
      { name: 'web/./a//b.txt', data: '\ufeffhello' },
      { name: 'web\\windows\\c.txt' },
    ]);
    expect(filesFromArchive(archive).map(({ name, data }) => [name, data.toString()])).toEqual([
      ['a/b.txt', 'hello'],
      ['windows/c.txt', ''],
    ]);
  });

  test('may hold long names in either form', () => {
    const long = `${'é'.repeat(100)}.txt`;
    const archive = archiveOf([
      { name: 'global', type: 'g', data: '16 comment=abcd\n' },
      { name: 'pax', type: 'x', data: `12 mtime=10\n218 path=web/${long}\n` },
      { name: 'web/cut' },
      { name: '././@LongLink', type: 'L', data: `web/gnu/${long}\0` },
      { name: 'web/cut' },
      { name: 'web/short' },
    ]);
    expect(namesOf(filesFromArchive(archive))).toEqual([long, `gnu/${long}`, 'short']);
  });

  test.each(['web/../../x', 'web/a/../../x', 'web//etc/passwd', 'web\\..\\x', 'web/c:/x', 'Chart.yaml'])(
    'is refused for the entry %s',
    (name) => {
      expect(() => filesFromArchive(archiveOf([{ name }]))).toThrow(/lies outside the chart/);
    },
  );

  test('gives nothing of the target of a link', () => {
    const [file] = filesFromArchive(archiveOf([{ name: 'web/link', type: '2', link: import.meta.filename }]));
    expect(file.data).toHaveLength(0);
  });

  test('has a limit for each file, and one for all, nested archives included', () => {
    expect(() => filesFromArchive(archiveOf([{ name: 'web/big', data: Buffer.alloc(5 * MIB + 1) }]))).toThrow(
      /5 MiB a file/,
    );
    const padding = Array.from({ length: 7 }, (_, index) => ({ name: `s/${index}`, data: Buffer.alloc(5 * MIB) }));
    const subchart = archiveOf([{ name: 's/Chart.yaml', data: chartYaml('s') }, ...padding]);
    expect(chartOf({ 'charts/a.tgz': subchart, 'charts/b.tgz': subchart }).subcharts).toHaveLength(2);
    expect(() => chartOf({ 'charts/a.tgz': subchart, 'charts/b.tgz': subchart, 'charts/c.tgz': subchart })).toThrow(
      'charts/c.tgz: the chart passed the limit of 100 MiB unpacked',
    );
  });

  test('gives files or a clear error, whatever damage it has', () => {
    const tar = gunzipSync(
      archiveOf([
        { name: 'p', type: 'x', data: '14 path=web/a\n' },
        { name: 'web/b', data: 'text' },
      ]),
    );
    const damage = fc.record({ place: fc.nat(1700), byte: fc.nat(255), length: fc.nat(tar.length * 2) });
    const property = fc.property(damage, ({ place, byte, length }) => {
      const damaged = Buffer.from(tar).fill(byte, place, place + 1);
      try {
        expect(filesFromArchive(gzipSync(damaged.subarray(0, length)))).toHaveLength(1);
      } catch (error) {
        expect(error).toBeInstanceOf(DavitError);
      }
    });
    fc.assert(property, seeded(300));
    expect(() => filesFromArchive(gzipSync(tar).subarray(0, 60))).toThrow(/is damaged/);
    expect(() => filesFromArchive(Buffer.from('apiVersion: v2\nname: web\n'))).toThrow(/not a chart archive/);
  });
});

describe('a chart', () => {
  test('sorts its files into their roles', () => {
    const chart = chartOf({
      'values.yaml': 'a: 1',
      'values.schema.json': '{}',
      'Chart.lock': 'digest: sha256:1\ndependencies: [{name: db, version: 1.0.0, repository: r}]',
      'templates/a.yaml': '',
      'crds/a.yaml': '',
      'charts/db-1.0.0.tgz': archiveOf([{ name: 'db/Chart.yaml', data: chartYaml('db') }]),
      'charts/db-1.0.0.tgz.prov': '',
      'charts/cache/Chart.yaml': chartYaml('cache'),
      'charts/_old/Chart.yaml': '[',
      'charts/.keep': '',
    });
    expect(chart.values).toEqual({ a: 1 });
    expect(chart.lock).toEqual({
      digest: 'sha256:1',
      dependencies: [{ name: 'db', version: '1.0.0', repository: 'r' }],
    });
    expect(namesOf(chart.templates)).toEqual(['templates/a.yaml']);
    expect(namesOf(chart.files)).toEqual(['crds/a.yaml', 'charts/db-1.0.0.tgz.prov']);
    expect(chart.subcharts.map(({ metadata }) => metadata.name)).toEqual(['cache', 'db']);
  });

  test('without an apiVersion is v1, and takes its dependencies from requirements.yaml', () => {
    const chart = chartOf({
      'Chart.yaml': 'name: old\nversion: 1.2\nappversion: 1.10\ndescription: "two\\nlines"\nannotations: {a: yes}',
      'requirements.yaml': 'dependencies: [{name: db, version: 3}]',
    });
    expect(chart.metadata).toEqual({
      apiVersion: 'v1',
      name: 'old',
      version: '1.2',
      appVersion: '1.1',
      description: 'two lines',
      annotations: { a: 'true' },
      dependencies: [{ name: 'db', version: '3', repository: '' }],
    });
    expect(namesOf(chart.files)).toEqual(['requirements.yaml']);
  });

  test.each([
    [{ name: '' }, 'Chart.yaml: name is required'],
    [{ name: '../x' }, 'must not be a path'],
    [{ version: 'latest' }, '"latest" is not a version'],
    [{ apiVersion: 'v9' }, 'must be v1 or v2'],
    [{ type: 'plugin' }, 'must be application or library'],
    [{ keywords: 'a' }, 'keywords must be a list'],
    [{ dependencies: [{ name: 'a', alias: '../b' }] }, 'dependencies[0].alias may hold only'],
    [{ dependencies: [{ name: 'a' }, { name: 'b', alias: 'a' }] }, 'name "a" twice'],
  ])('is refused for %j', (fields, message) => {
    expect(() => chartOf({ 'Chart.yaml': chartYaml('web', fields) })).toThrow(message);
  });

  test('loses its dependencies to an empty key in requirements.yaml, but not to an empty file', () => {
    const declared = { 'Chart.yaml': chartYaml('web', { dependencies: [{ name: 'db' }] }) };
    expect(chartOf({ ...declared, 'requirements.yaml': 'dependencies:' }).metadata.dependencies).toBeUndefined();
    expect(chartOf({ ...declared, 'requirements.yaml': '' }).metadata.dependencies).toHaveLength(1);
  });

  test('needs a real time in its lock file', () => {
    const generated = '2019-05-06T11:30:02.84-07:00';
    expect(chartOf({ 'Chart.lock': `generated: ${generated}` }).lock.generated).toBe(generated);
    expect(() => chartOf({ 'Chart.lock': 'generated: today' })).toThrow('Chart.lock: generated must be a time');
  });

  test("names the subchart's file that is at fault", () => {
    expect(() => chartOf({ 'charts/README.md': '' })).toThrow('charts/README.md/Chart.yaml is missing');
    expect(() =>
      chartOf({ 'charts/db/Chart.yaml': chartYaml('db'), 'charts/db/values.yaml': 'a: 1\nb: c: d' }),
    ).toThrow(/^charts\/db\/values.yaml:2:/);
  });

  test('may not nest without end', () => {
    const levels = Array.from({ length: 40 }, (_, depth) => [`${'charts/a/'.repeat(depth)}Chart.yaml`, chartYaml('a')]);
    expect(() => chartOf(Object.fromEntries(levels))).toThrow(/32 levels of subcharts/);
  });

  test('may not add up many small alias bombs', () => {
    const bomb = `pad: [${'1,'.repeat(3000)}]\na: &a [${'[],'.repeat(300)}]\nb: [${'*a,'.repeat(300)}]\n---\n`;
    expect(chartOf({ 'values.yaml': bomb }).values.b).toHaveLength(300);
    expect(() => chartOf({ 'values.yaml': bomb.repeat(1000) })).toThrow(/memory limit/);
  });

  test('has a digest of its names and contents, in any order', () => {
    const chart = chartOf({ a: 'bc', d: '' });
    expect(chartFromFiles(chart.raw.toReversed()).digest).toBe(chart.digest);
    expect(chartOf({ ab: 'c', d: '' }).digest).not.toBe(chart.digest);
    expect(chartOf({ a: 'bC', d: '' }).digest).not.toBe(chart.digest);
  });
});

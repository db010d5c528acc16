import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chartYaml, failureOf, startRepository, testFolder, testStore } from '../../test/support/chart-servers.ts';
import { writeFiles } from '../../test/support/helm-oracle.ts';
import { checkAllowed, isLinkLocal, refuseLinkLocal } from './policy.ts';
import { isSameService } from './url.ts';

test.each([
  ['169.254.169.254', true],
  ['169.254.0.1', true],
  ['::ffff:169.254.1.1', true],
  ['::ffff:a9fe:101', true],
  ['64:ff9b::a9fe:101', true],
  ['fe80::1%eth0', true],
  ['FEBF::1', true],
  ['fd00:ec2::254', true],
  ['100.100.100.200', true],
  ['169.253.255.255', false],
  ['10.0.0.1', false],
  ['127.0.0.1', false],
  ['fec0::1', false],
])('%s is link-local: %s', (address, expected) => {
  expect(isLinkLocal(address)).toBe(expected);
});

test('one link-local address among several refuses the name', () => {
  const addresses = ['10.0.0.1', '169.254.1.1'].map((address) => ({ address, family: 4 }));
  expect(() => refuseLinkLocal('charts.example', addresses.slice(0, 1))).not.toThrow();
  expect(() => refuseLinkLocal('charts.example', addresses)).toThrow('link-local');
});

test.each([
  ['https://charts.example/team', true],
  ['https://CHARTS.example:443/team/a.tgz', true],
  ['oci://registry.example/any/web', true],
  ['https://charts.example/team-b', false],
  ['https://charts.example/team/../other', false],
  ['https://charts.example/team/%2e%2e/other', false],
  ['https://charts.example/team/..%2Fother', false],
  ['https://charts.example.other.example/team', false],
  ['https://charts.example@other.example/team', false],
  ['https://charts.example:8443/team', false],
  ['http://charts.example/team', false],
])('%s is allowed: %s', (url, allowed) => {
  const check = () => checkAllowed(new URL(url), ['https://charts.example/team/', 'oci://registry.example']);
  if (allowed) expect(check).not.toThrow();
  else expect(check).toThrow('not an allowed chart source');
});

test.each([
  ['http://a.example', 'https://a.example/x', true],
  ['https://a.example', 'http://a.example', false],
  ['https://a.example', 'https://b.a.example', false],
  ['https://a.example', 'https://a.example:8443', false],
])('credentials for %s may go to %s: %s', (home, url, expected) => {
  expect(isSameService(new URL(home), new URL(url))).toBe(expected);
});

test('the allow-list covers every kind of source, and dependencies', async () => {
  const [allowed, other] = [await startRepository(), await startRepository()];
  await allowed.publish('db', '1.0.0');
  const chartRoot = testFolder();
  await writeFiles(chartRoot, {
    'web/Chart.yaml': chartYaml(
      'web',
      '1.0.0',
      `dependencies: [{name: db, version: 1.0.0, repository: "${other.url}"}]`,
    ),
  });
  const byName = allowed.url.replace('127.0.0.1', 'localhost');
  const store = testStore(testFolder(), {
    tenants: { chartRoot, allowedSources: [byName, `oci://${other.host}/team`] },
  });
  expect((await store.load({ repository: byName, name: 'db' })).metadata.name).toBe('db');
  const refused = [
    { repository: other.url, name: 'db' },
    { repository: `oci://${other.host}/team`, name: '../db' },
    { url: `${other.url}/db.tgz` },
    { git: other.url },
    { path: 'web' },
  ];
  for (const source of refused) expect((await failureOf(store.load(source))).code).toBe('source-not-allowed');
  expect(other.requests).toEqual([]);
});

test('tenants read only under the chart root', async () => {
  const disk = testFolder();
  const needs = (path) =>
    chartYaml('web', '1.0.0', `dependencies: [{name: db, version: 1.0.0, repository: "file://${path}"}]`);
  await writeFiles(disk, {
    'root-other/Chart.yaml': chartYaml('db', '1.0.0'),
    'root/db/Chart.yaml': chartYaml('db', '1.0.0'),
    'root/inside/Chart.yaml': needs('../db'),
    'root/relative/Chart.yaml': needs('../../root-other'),
    'root/absolute/Chart.yaml': needs(join(disk, 'root-other')),
  });
  symlinkSync(join(disk, 'root-other'), join(disk, 'root/link'));
  const store = testStore(disk, { tenants: { chartRoot: join(disk, 'root') } });
  expect((await store.load({ path: 'inside' })).subcharts).toHaveLength(1);
  for (const path of ['../root-other', '../absent', join(disk, 'root-other'), 'link', 'relative', 'absolute'])
    expect((await failureOf(store.load({ path }))).code).toBe('source-not-allowed');
  const rootless = testStore(disk, { tenants: {} });
  expect((await failureOf(rootless.load({ path: join(disk, 'root/db') }))).hint).toContain('--chart-root');
  expect((await failureOf(rootless.load({ git: disk }))).code).toBe('invalid-source');
});

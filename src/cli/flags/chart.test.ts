import { join } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { basic, failureOf, startRepository, testFolder, testKeyPair } from '../../../test/support/chart-servers.ts';
import { writeFiles } from '../../../test/support/helm-oracle.ts';
import { addChartFlags, loadChartArgument } from './chart.ts';

test("Helm's flags reach the source", async () => {
  const server = await startRepository({ tls: 'mutual', authorization: basic('ann', 'pw') });
  for (const version of ['1.0.0', '2.0.0', '3.0.0-rc.1']) await server.publish('web', version);
  const home = testFolder();
  const [cert, key, list] = ['cert', 'key', 'list'].map((name) => join(home, name));
  await writeFiles(home, { ...(await testKeyPair()), list: `repositories: [{name: shop, url: "${server.url}"}]` });
  const login = ['--username', 'ann', '--password', 'pw', '--cert-file', cert, '--key-file', key];
  const load = async (argument, ...flags) => {
    const options = addChartFlags(new Command())
      .parse([...login, ...flags], { from: 'user' })
      .opts();
    const invocation = { env: { HOME: home }, signal: new AbortController().signal };
    return (await loadChartArgument(argument, options, invocation)).metadata.version;
  };
  const repo = ['--repo', server.url, '--ca-file', cert];

  expect(await load('web', ...repo)).toBe('2.0.0');
  expect(await load('web', ...repo, '--devel')).toBe('3.0.0-rc.1');
  expect(await load('web', ...repo, '--devel', '--version', '^1')).toBe('1.0.0');
  expect(await load('shop/web', '--repository-config', list, '--insecure-skip-tls-verify')).toBe('2.0.0');
  expect((await failureOf(load('web', ...repo, '--verify'))).message).toContain(
    `the keyring ${home}/.gnupg/pubring.gpg`,
  );
  expect((await failureOf(load('web', ...repo, '--verify', '--keyring', key))).message).toContain('no provenance file');
});

import { once } from 'node:events';
import { dirname } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { mapsAt, textAt } from '../../src/base/json.ts';
import { choosePort } from '../../src/sandbox/control-plane.ts';
import { AppTrial, trialChart } from '../support/app-trials.ts';
import { davit, eventually, succeed } from '../support/cluster.ts';
import { chartUsing, connectionOf } from '../support/middleware-apps.ts';
import { startProcess } from '../support/process.ts';
import { condaPrefix, Workplace } from '../support/servers/launch.ts';
import { host } from '../support/servers/start.ts';

describe('Redis', () => {
  const place = new Workplace();
  afterAll(() => place.close());

  /** Does the kubelet's part: runs the app's Redis as its Deployment says, with a folder for each claim. */
  async function runInstance(trial: AppTrial) {
    const name = 'notes-davit-redis';
    const [deployment, secret, claim] = await Promise.all(
      ['Deployment', 'Secret', 'PersistentVolumeClaim'].map((kind) => trial.get(kind, name)),
    );
    const [container] = mapsAt(deployment, 'spec', 'template', 'spec', 'containers');
    const text = (key: string) => Buffer.from(textAt(secret, 'data', key) ?? '', 'base64').toString();
    const config = place.write(`${claim?.metadata.uid}/redis.conf`, text('redis.conf'));
    expect(container?.command).toEqual(['redis-server', '/etc/redis/redis.conf']);
    const [bin, port] = [`${await condaPrefix('redis-server=8')}/bin`, await choosePort()];
    const flags = ['--dir', dirname(config), '--bind', host, '--port', `${port}`];
    const process = place.start(`${bin}/redis-server`, [config, ...flags]);
    const send = async (password: string, ...command: string[]) => {
      const cli = startProcess(`${bin}/redis-cli`, ['-p', `${port}`, ...command], { env: { REDISCLI_AUTH: password } });
      return (await succeed(cli.result)).trim();
    };
    await place.until(process, async () => expect(await send(text('password'), 'ping')).toBe('PONG'));
    const stop = () => {
      process.kill('SIGTERM');
      return once(process, 'exit');
    };
    return { send, stop };
  }

  test('each app has an instance that only its password opens, whose data outlives an uninstall', async () => {
    const [alice, bob] = [new AppTrial(), new AppTrial()];
    const file = alice.file(alice.app({}, chartUsing('redis')));
    const hostile = 'a "b"\\\nrequirepass é';
    bob.platform = { middleware: { fixedPasswords: ['notes'] } };
    await Promise.all([
      succeed(davit(['apply', ...file])),
      succeed(bob.apply({}, trialChart({ middleware: { redis: { namespace: 'main', password: hostile } } }))),
    ]);
    const given = await connectionOf(alice);
    expect(given).toMatchObject({ host: `notes-davit-redis.${alice.namespace}.svc.cluster.local`, port: 6379 });
    const [hers, his] = [await runInstance(alice), await runInstance(bob)];
    expect(await hers.send(given.password, 'set', 'note', 'kept')).toBe('OK');
    expect(await his.send(hostile, 'exists', 'note')).toBe('0');
    for (const password of [hostile, 'public-password'])
      expect(await hers.send(password, 'get', 'note')).toMatch(/^NOAUTH/);
    await succeed(davit(['plan', '--exit-code', ...file]));

    await succeed(davit(['delete', ...file]));
    await hers.stop();
    await succeed(davit(['apply', ...file]));
    expect(await (await runInstance(alice)).send((await connectionOf(alice)).password, 'get', 'note')).toBe('kept');
    await succeed(davit(['delete', '--delete-data', ...file]));
    await eventually(async () => expect(await alice.get('PersistentVolumeClaim', 'notes-davit-redis')).toBeUndefined());
  });
});

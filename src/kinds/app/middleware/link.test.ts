import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { appOn, identityFor, platformWith, requestFor } from '../../../../test/support/middleware.ts';

test('many apps at once take only a few of the connections of a server', async () => {
  let [open, most] = [0, 0];
  const server = createServer((socket) => {
    most = Math.max(most, ++open);
    setTimeout(() => {
      open--;
      socket.destroy();
    }, 20);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const postgres = { host: '127.0.0.1', port: server.address().port, adminSecret: { name: 'admin' } };
  const read = async () => ({ stringData: { username: 'admin', password: 'hunter2' } });
  const setting = { namespace: 'apps', platform: platformWith({ postgres }), references: { read } };
  const checks = Array.from({ length: 30 }, (_, index) =>
    appOn(setting, identityFor('notes', `user${index}`), requestFor('postgres', ['main'])).check(),
  );
  const ended = await Promise.allSettled(checks);
  expect(ended.map(({ reason }) => reason.code)).toEqual(checks.map(() => 'middleware-failed'));
  expect(most).toBeGreaterThan(1);
  expect(most).toBeLessThanOrEqual(8);
});

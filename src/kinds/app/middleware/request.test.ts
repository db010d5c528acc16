import fc from 'fast-check';
import { expect, test } from 'vitest';
import { appOn, identityFor, memorySecrets, platformWith, requestFor } from '../../../../test/support/middleware.ts';
import { accountName, stemOf, storeName } from './names.ts';
import { middlewareOf } from './request.ts';
import { serverKinds } from './servers.ts';

const valuesOf = (
  middleware,
  { offered = {}, identity = identityFor('notes', 'alice'), secrets = memorySecrets() } = {},
) => middlewareOf({ manifest: { middleware }, identity, platform: platformWith(offered), secrets });

test.each([
  ['postgres', 'notes-alice', 'app_alice_notes', 'notes_alice_my_db'],
  ['postgres', 'user-space-alice', 'app_alice_notes', 'user_space_alice_my_db'],
  ['postgres', 'notes-shared', 'app_alice_notes', 'notes_shared_my_db'],
  ['mysql', 'notes-alice', 'app-alice-notes', 'notes-alice_my-db'],
  ['mongodb', 'notes-alice', 'app-alice-notes', 'notes-alice_my-db'],
  ['minio', 'notes-alice', 'app-alice-notes', 'notes-alice-my-db'],
  ['rabbitmq', 'notes-alice', 'app-alice-notes', 'notes-alice-my-db'],
  ['elasticsearch', 'notes-alice', 'app-alice-notes', 'notes-alice-my-db'],
  ['nats', 'notes-alice', 'app-notes-alice', 'notes-alice.my-db'],
])("%s in %s has Olares' names", (type, namespace, account, store) => {
  const holder = { app: 'notes', owner: 'alice', namespace };
  expect([accountName(type, holder, 'app'), storeName(type, holder, 'my-db')]).toEqual([account, store]);
});

test('the names with a digest never change, since data is found by them', () => {
  const holder = { app: 'notes', owner: 'mary-ann', namespace: 'notes-mary-ann' };
  const names = [
    accountName('mysql', holder, 'app'),
    storeName('postgres', holder, 'main'),
    storeName('minio', holder, 'My Files'),
  ];
  expect(names).toMatchInlineSnapshot(`
    [
      "x07go7mm51xl9y-notesmaryann",
      "x0odwe62ijzeyq_notesmaryann_main",
      "x0jbd8bectafsz-myfiles",
    ]
  `);
});

test("names fit, and no app's name or prefix meets another's", () => {
  // Few words, so that they often run together.
  const word = fc.constantFrom('a', 'b', 'user', 'space', 'x0abcdefghijkl', 'l'.repeat(30));
  const joined = (separators) =>
    fc.oneof(
      word,
      fc.tuple(word, fc.constantFrom(...separators), word).map((parts) => parts.join('')),
    );
  const claim = fc
    .record({
      app: word,
      owner: joined(['-']),
      user: joined(['-', '_']),
      store: fc.oneof(joined(['-', '_', '.']), fc.string({ unit: 'binary' })),
    })
    .map((one) => ({ ...one, namespace: `${one.app}-${one.owner}` }))
    .filter(({ namespace }) => !namespace.startsWith('user-space-'));
  const property = fc.property(
    fc.constantFrom(...Object.keys(serverKinds)),
    fc.array(claim, { minLength: 40, maxLength: 60 }),
    (type, claims) => {
      const named = claims.map((one) => ({
        ...one,
        account: accountName(type, one, one.user),
        real: storeName(type, one, one.store),
      }));
      for (const one of named) {
        expect(one.account).toMatch(new RegExp(`^[a-z\\d_-]{3,${serverKinds[type].longestAccount}}$`));
        expect(one.real).toMatch(
          new RegExp(`^[\\w.${type === 'nats' ? '*>' : ''}-]{3,${serverKinds[type].longestStore}}$`),
        );
        const prefix = ['minio', 'elasticsearch'].includes(type) ? `${stemOf(type, one)}-` : '\0';
        const meets = ({ account, real }) => account === one.account || real === one.real || real.startsWith(prefix);
        expect(named.filter((other) => other.namespace !== one.namespace && meets(other))).toEqual([]);
      }
    },
  );
  fc.assert(property, { seed: 8, numRuns: 40 });
});

test('two apps in one system namespace have prefixes of their own', () => {
  const stem = (app) => stemOf('minio', { app, owner: 'alice', namespace: 'user-space-alice' });
  expect(stem('notes')).not.toBe(stem('files'));
});

test("a password is generated once, and a manifest's is used only if the Platform says so", () => {
  const request = requestFor('postgres', ['main'], { password: 'public' });
  const secrets = memorySecrets();
  const first = valuesOf(request, { secrets });
  expect(first.values.postgres.password).toMatch(/^[a-zA-Z][a-zA-Z\d]{39}$/);
  expect(first.secretPaths).toEqual([['postgres', 'password']]);
  expect(JSON.stringify(first.provisions)).not.toContain(first.values.postgres.password);
  expect(valuesOf(request).values).not.toEqual(first.values);
  expect(valuesOf(request, { secrets, offered: { fixedPasswords: ['notes'] } }).values.postgres.password).toBe(
    'public',
  );
  expect(valuesOf(request, { secrets })).toEqual(first);
});

test('without a cluster the names are real and the password is a placeholder', () => {
  const secrets = { get: () => undefined, once: () => 'PLACEHOLDER' };
  expect(valuesOf(requestFor('minio', ['media']), { secrets }).values.minio).toEqual({
    host: 'minio.invalid',
    port: 9000,
    username: 'app-alice-notes',
    password: 'PLACEHOLDER',
    buckets: { media: 'notes-alice-media' },
    bucketPrefix: 'notes-alice',
  });
});

test('two declared names for one database are refused', () => {
  expect(() => valuesOf(requestFor('postgres', ['a-b', 'a_b']))).toThrow('declares the database notes_alice_a_b twice');
});

test('a server that the Platform lacks is named', async () => {
  const notes = appOn({ platform: platformWith({}) }, identityFor('notes', 'alice'), requestFor('mongodb', ['main']));
  await expect(notes.check()).rejects.toThrow('notes needs MongoDB, which the Platform does not offer');
});

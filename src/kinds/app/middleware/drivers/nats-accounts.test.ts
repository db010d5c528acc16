import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { accountsFile, decodeLedger, encodeLedger } from './nats-accounts.ts';

const frozen = readFileSync('test/fixtures/nats-ledger-format-1.json', 'utf8');

test('a ledger of format 1 gives each app its login and what another lends it', () => {
  const accounts = decodeLedger(frozen, 'nats/accounts');
  expect(JSON.parse(encodeLedger(accounts))).toMatchObject({ accounts: JSON.parse(frozen).accounts });
  expect(JSON.parse(`{${accountsFile(accounts).replaceAll('\n}\n"', '},"')}}`)).toMatchObject({
    'files-alice': {
      jetstream: 'enabled',
      users: [{ user: 'files-alice', password: 'hash-of-files' }, {}],
      exports: [{ stream: 'files.changed', accounts: ['notes-alice'] }],
    },
    'notes-alice': { imports: [{ stream: { account: 'files-alice', subject: 'files.changed' } }] },
  });
});

test('no ledger means no accounts', () => {
  expect(decodeLedger('', 'nats/accounts')).toEqual({});
});

// Read as empty, either would be written back without the other apps' accounts.
test.each([
  ['{"format":2,"apps":[]}', 'a newer Davit wrote the Secret nats/accounts'],
  [frozen.slice(0, 300), 'the list of accounts in the Secret nats/accounts is damaged'],
])('a newer or damaged ledger is refused: %#', (text, message) => {
  expect(() => decodeLedger(text, 'nats/accounts')).toThrow(message);
});

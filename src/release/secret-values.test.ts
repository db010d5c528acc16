import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { chartOf, seeded } from '../../test/support/chart-builder.ts';
import { DavitError } from '../base/error.ts';
import { SecretValues, withoutValues } from './secret-values.ts';

const base64 = (text) => Buffer.from(text).toString('base64');
const secret = (stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData });
const configMap = (data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data });

function knowing({ values, paths, objects = [] }) {
  const secrets = new SecretValues(['shop', 'production']);
  secrets.addValues(values, paths);
  for (const object of objects) secrets.addObject(object);
  return secrets;
}

describe('masking', () => {
  test('leaves no spelling of a value, however it became known', () => {
    const sources = [
      (text) => ({ objects: [secret({ key: text })] }),
      (text) => ({ objects: [{ ...secret(), data: { key: base64(text) } }] }),
      (text) => ({ values: { db: { flavour: text } }, paths: [['db']] }),
      (text) => ({ values: { auth: { adminPassword: text } } }),
      (text) => ({ values: { env: [{ name: 'API_TOKEN', value: text }] } }),
      (text) => ({ values: { flavour: text }, objects: [secret({ url: `db://me:${text}@host` })] }),
    ];
    const quoted = (text) => JSON.stringify(text);
    const spellings = [
      (text) => text,
      quoted,
      (text) => quoted(quoted(text)),
      (text) => text.replaceAll("'", "''"),
      encodeURIComponent,
      base64,
    ];
    const edge = fc.oneof(
      fc.string({ unit: 'grapheme', maxLength: 6 }),
      fc.string({ unit: fc.constantFrom(...'"\'\\<&$*. \n'.split('')), maxLength: 6 }),
    );
    fc.assert(
      fc.property(
        edge,
        edge,
        fc.constantFrom(...sources),
        fc.constantFrom(...spellings),
        (before, after, source, spell) => {
          const text = `${before}Zq7Marker${after}`;
          const masked = knowing(source(text)).mask(`Invalid value: ${spell(text)}: too long`);
          expect(masked).toMatch(/^Invalid value: .*\*\*\*.*: too long$/s);
          expect(masked).not.toContain('Zq7Marker');
        },
      ),
      seeded(500),
    );
  });

  test.each([
    ['a short value inside a word', { objects: [secret({ user: 'admin' })] }, 'ask an administrator'],
    ["the release's names", { objects: [secret({ db: 'shop', env: 'production' })] }, 'Deployment production/shop'],
    ['a switch', { objects: [secret({ on: 'true' })] }, 'must be true'],
    [
      'the name of a Secret',
      { values: { existingSecret: 'db-login', secretName: 'web-tls' } },
      'no db-login or web-tls',
    ],
    [
      'a host that other objects show',
      {
        values: { host: 'db-1.example.com' },
        objects: [secret({ url: 'db://db-1.example.com' }), configMap({ host: 'db-1.example.com' })],
      },
      'no route to db-1.example.com',
    ],
  ])('spares %s', (_, known, message) => {
    expect(knowing(known).mask(message)).toBe(message);
  });

  test.each([
    ['a short value as a word', { objects: [secret({ pin: '4711' })] }, 'pin=4711, line\\n4711', 'pin=***, line\\n***'],
    ['one line of a key', { objects: [secret({ key: 'BEGIN\nMIIEvQIBADAN\nEND' })] }, '  MIIEvQIBADAN', '  ***'],
    [
      'a credential that other objects show too',
      { values: { x: 'k3y4u2know' }, objects: [secret({ url: 'a:k3y4u2know@b' }), configMap({ x: 'k3y4u2know' })] },
      'is k3y4u2know',
      'is ***',
    ],
  ])('hides %s', (_, known, message, masked) => {
    expect(knowing(known).mask(message)).toBe(masked);
  });

  test('reaches keys and numbers, and changes nothing that it is given', () => {
    const given = { opensesame: [123456, 7, 'say opensesame'] };
    const masked = knowing({ objects: [secret({ a: 'opensesame', b: '123456' })] }).maskJson(given);
    expect(masked).toEqual({ '***': ['***', 7, 'say ***'] });
    expect(given.opensesame[0]).toBe(123456);
  });

  test('an error keeps its code and loses its cause', () => {
    const error = new DavitError('refused', 'no opensesame', {
      hint: 'not opensesame',
      cause: new Error('opensesame'),
    });
    const masked = knowing({ values: { token: 'opensesame' } }).maskError(error);
    expect(masked).toMatchObject({ code: 'refused', message: 'no ***', hint: 'not ***' });
    expect(masked.stack).not.toContain('opensesame');
    expect(masked.cause).toBeUndefined();
  });
});

describe('a failed render', () => {
  const values = { flavour: 'opensesame', mode: 'cluster' };
  const messageFor = (template) => {
    const desired = { name: 'shop', namespace: 'default', values, chart: chartOf({ 'templates/a.yaml': template }) };
    return withoutValues(new Error('opensesame is no good in cluster mode'), desired).message;
  };

  test("names the key of a value that is the user's own", () => {
    expect(messageFor('kind: Secret # cluster')).toBe('[the value of flavour] is no good in cluster mode');
  });

  test('is told as it is by a chart that makes no Secret', () => {
    expect(messageFor('kind: SecretStore')).toBe('opensesame is no good in cluster mode');
  });
});

test.each([1, 200])('finds a value inside longer base64, among %i values', (count) => {
  const secrets = new SecretValues([]);
  for (let index = 0; index < count; index++) secrets.addValues({ password: `tide-${index}-table` });
  for (const user of ['a', 'ab', 'abc'])
    expect(secrets.mask(`Basic ${btoa(`${user}:tide-0-table`)} or tide-0-table`)).toBe('Basic *** or ***');
  expect(secrets.mask(btoa('nothing that is secret'))).toBe(btoa('nothing that is secret'));
});

test("finds the passwords inside a Secret's files and a value's URL", () => {
  const secrets = new SecretValues([]);
  const stringData = {
    'app.yaml': 'db:\n  host: harbour-one\n  password: "in-the-yaml"\n  tokenFile: /run/token\n',
    'app.json': '{"api":{"token":"in-the-json"}}',
    dsn: 'host=harbour-one password=in-the-dsn',
  };
  secrets.addObject({ apiVersion: 'v1', kind: 'Secret', stringData });
  secrets.addValues({ queue: 'amqp://app:in-the-url@harbour-one', cache: 'redis://:$(PASSWORD)@cache' });
  expect(secrets.mask('in-the-yaml in-the-json in-the-dsn in-the-url')).toBe('*** *** *** ***');
  expect(secrets.mask('harbour-one /run/token $(PASSWORD)')).toBe('harbour-one /run/token $(PASSWORD)');
});

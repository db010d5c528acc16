import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { valuesOf } from './overrides.ts';
import { parseWatches } from './watches-file.ts';

const entry = '- {group: a.example, version: v1, kind: App, chart: app';
const parse = (text, env = {}) => parseWatches(Buffer.from(text), 'watches.yaml', env);
const withFields = (fields, env?) => parse(`${entry}, ${fields}}`, env)[0];

function values(overrides, { spec = {}, env = {}, defaults = {}, asSdk = false } = {}) {
  return valuesOf(spec, withFields(`overrideValues: {${overrides}}`, env).overrides, { defaults, asSdk });
}

describe('the file', () => {
  test('has defaults, and a kind may be in the core group', () => {
    expect(parse('- {version: v1, kind: ConfigMap, chart: c, reconcilePeriod: 0s}')).toEqual([
      { apiVersion: 'v1', kind: 'ConfigMap', chart: 'c', watchDependents: true, overrides: [] },
    ]);
  });

  test('matches keys in any case, and ignores unknown ones', () => {
    const text = `- {Group: a.example, VERSION: v1, Kind: App, Chart: app, role: x, dryRunOption: server,
        watchdependentresources: false, ReconcilePeriod: 1m30s, Selector: {MatchLabels: {tier: 1}}}`;
    expect(parse(text)[0]).toMatchObject({
      apiVersion: 'a.example/v1',
      watchDependents: false,
      reconcilePeriodMs: 90_000,
      labelSelector: 'tier=1',
    });
  });

  test('reads the same with a BOM, CRLF and empty documents', () => {
    const clean = '- group: a.example\n  version: v1\n  kind: App\n  chart: app\n';
    expect(parse(`\ufeff---\n${clean}---\n#\tend\n`.replaceAll('\n', '\r\n'))).toEqual(parse(clean));
  });

  test('turns a selector into the text that the server takes', () => {
    const selector = `selector: {matchLabels: {a.example/tier: web}, matchExpressions: [{key: a, operator: Exists, values: []},
      {key: b, operator: DoesNotExist}, {key: c, operator: In, values: [p, q]}, {key: d, operator: NotIn, values: [r]}]}`;
    expect(withFields(selector).labelSelector).toBe('a.example/tier=web,a,!b,c in (p,q),d notin (r)');
  });

  test.each([
    ['kind: App', 'expected one list'],
    ['- App', 'watch 1 must be a map'],
    ['- {kind: App, chart: app}', 'watch 1: version is required'],
    [`${entry}}\n${entry}}`, 'App of a.example/v1 is watched twice'],
    [`${entry}, reconcilePeriod: 30}`, 'reconcilePeriod must be a duration'],
    [`${entry}, watchDependentResources: maybe}`, 'watchDependentResources must be true or false'],
    [`${entry}, selector: {matchLabels: {a: "b,c"}}}`, 'selector.matchLabels has "b,c"'],
    [`${entry}, selector: {matchExpressions: [{key: a, operator: Is}]}}`, 'operator must be In'],
    [`${entry}, selector: {matchExpressions: [{key: a, operator: In}]}}`, 'values must not be empty'],
    [`${entry}, overrideValues: {image: {tag: v2}}}`, 'overrideValues.image must be one value'],
    [`${entry}, overrideValues: {a: "{{ nope }}"}}`, 'overrideValues.a cannot be used'],
    [`${entry}, overrideValues: {a: b, a.c: d}}`, 'a is already set'],
    [`${entry}, exempt: [{paths: [spec.replicas]}]}`, 'exempt[0].paths must list JSON pointers'],
  ])('refuses %s', (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  test("never quotes a variable's value in an error", () => {
    const attempt = () => withFields('overrideValues: {password: $PASSWORD}', { PASSWORD: 'open,sesame' });
    expect(attempt).toThrow('overrideValues.password cannot be used');
    expect(attempt).not.toThrow(/open|sesame/);
  });
});

describe('overrides', () => {
  const env = { IMAGE: 'registry.example/app:1.2', NAMES: 'a,b', EMPTY: '' };

  test.each([
    ['a: $IMAGE', { a: env.IMAGE }],
    ['a: "<${IMAGE}> costs 5$ or $"', { a: `<${env.IMAGE}> costs 5$ or $` }],
    [`a.tag: '{{ ("$IMAGE" | split ":")._1 }}'`, { a: { tag: '1.2' } }],
    [`a: '{{ env "IMAGE" | base }} env "IMAGE"'`, { a: 'app:1.2 env "IMAGE"' }],
    [`a: '{{ "$UNSET" | default "latest" }}'`, { a: 'latest' }],
    ["a: '{${NAMES}}'", { a: ['a', 'b'] }],
    ['a: "1,b=2"', { a: '1', b: '2' }],
    ['a: "true", b: "3", c: 1.5, d: "", e: null, f: $EMPTY', { a: 'true', b: '3', c: '1.5', d: '', e: '', f: '' }],
    ['a: false, b: 3', { a: false, b: 3n }],
    ['a: $UNSET, b: $constructor', {}],
  ])('%s', (overrides, expected) => {
    expect(values(overrides, { env })).toEqual(expected);
  });

  test('beat the spec: maps merge, and anything else is replaced', () => {
    const spec = { image: { name: 'app', tag: 'v1' }, hosts: ['a', 'b'], db: 'none' };
    expect(values('image.tag: v2, "hosts[0]": c, db.host: pg', { spec })).toEqual({
      image: { name: 'app', tag: 'v2' },
      hosts: ['c'],
      db: { host: 'pg' },
    });
  });

  test("stay text where the chart's default is text", () => {
    expect(values('tag: 3, replicas: 3', { defaults: { tag: '', replicas: 1 } })).toEqual({ tag: '3', replicas: 3n });
  });

  test("can be read as Operator SDK's are", () => {
    expect(values('a: false, b: $UNSET', { spec: { b: 'mine' }, asSdk: true })).toEqual({ a: 'false', b: '' });
  });

  test("a spec's whole numbers are Go's int64", () => {
    const check = (whole, fraction) => {
      expect(values('', { spec: { list: [{ whole }], fraction } })).toEqual({
        list: [{ whole: BigInt(whole) }],
        fraction,
      });
    };
    fc.assert(
      fc.property(
        fc.maxSafeInteger(),
        fc.integer().map((n) => n + 0.5),
        check,
      ),
      { seed: 1, numRuns: 50 },
    );
  });
});

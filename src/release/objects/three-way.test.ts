import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { isObject } from '../../base/json.ts';
import { contentOf, fieldDifferences, formatFieldPath, hasAll, mergePatch } from './compare.ts';
import { withFieldOf } from './exemptions.ts';
import { withoutNulls, withoutRepeatedEnv } from './normalize.ts';
import { hasLeftovers, mergeThreeWay } from './three-way.ts';

const pod = (spec, labels) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'p', ...(labels && { labels }) },
  spec,
});
const running = (fields) => pod({ containers: [{ name: 'main', ...fields }] });

const word = fc.constantFrom('a', 'b', 'c');
const named = (fields) =>
  fc.uniqueArray(fc.record({ name: word, ...fields }, { requiredKeys: ['name'], noNullPrototype: true }), {
    selector: ({ name }) => name,
    minLength: 1,
  });
const optional = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const containers = named({ image: word, args: fc.array(word, { minLength: 1 }), env: named({ value: word }) });
const labels = fc.dictionary(word, word, { minKeys: 1, noNullPrototype: true });
const pods = fc
  .tuple(optional({ containers, hostname: word, nodeSelector: labels }), labels)
  .map((parts) => pod(...parts));

describe('a three-way merge', () => {
  it('gives the new revision where nobody else has written', () => {
    const property = fc.property(pods, pods, (old, next) => {
      const merged = mergeThreeWay(old, [old], next);
      expect(withoutEmptySelector(merged)).toEqual(next);
      expect(hasLeftovers(next, [old], next)).toBe(false);
    });
    const withoutEmptySelector = ({ spec: { nodeSelector = {}, ...spec }, ...rest }) => ({
      ...rest,
      spec: Object.keys(nodeSelector).length > 0 ? { ...spec, nodeSelector } : spec,
    });
    fc.assert(property, seeded(300));
  });

  it('sets all that is wanted over any live object, and changes nothing the second time', () => {
    const property = fc.property(pods, pods, pods, (live, old, next) => {
      const merged = mergeThreeWay(live, [old], next);
      expect(hasAll(merged, next)).toBe(true);
      expect(mergeThreeWay(merged, [next], next)).toEqual(merged);
    });
    fc.assert(property, seeded(300));
  });

  it('keeps what others added, and drops what only the chart had set', () => {
    const env = (...names) => running({ env: names.map((name) => ({ name })) });
    expect(mergeThreeWay(env('theirs', 'old', 'kept'), [env('old', 'kept')], env('kept'))).toEqual(
      env('theirs', 'kept'),
    );
    expect(hasLeftovers(env('old', 'kept'), [env('old', 'kept')], env('kept'))).toBe(true);
    expect(hasLeftovers(env('theirs', 'kept'), [env('old', 'kept')], env('kept'))).toBe(false);
  });
});

it('a merge patch turns one object into the other, and differences are found exactly when it has content', () => {
  const patched = (value, patch) => {
    if (!isObject(patch)) return patch;
    const entries = Object.keys({ ...value, ...patch }).filter((key) => patch[key] !== null);
    return Object.fromEntries(
      entries.map((key) => [key, key in patch ? patched(value?.[key], patch[key]) : value[key]]),
    );
  };
  const property = fc.property(pods, pods, (from, to) => {
    const patch = mergePatch(contentOf(from), contentOf(to));
    expect(patched(from, patch)).toEqual(to);
    expect(fieldDifferences(from, to).length > 0).toBe(Object.keys(patch).length > 0);
  });
  fc.assert(property, seeded(300));
});

it('names a field by the keys of its lists', () => {
  const differences = fieldDifferences(pod(running({ image: 'a' }).spec, { 'x.io/a': '1' }), running({ image: 'b' }));
  expect(differences.map(({ path }) => formatFieldPath(path))).toEqual([
    'metadata.labels["x.io/a"]',
    'spec.containers[main].image',
  ]);
});

const limits = (cpu) => ({ resources: { limits: { cpu } } });
it.each([
  [{ image: 'a', imagePullPolicy: 'Always' }, { image: 'a' }, true],
  [{}, { tty: false, args: [], workingDir: '' }, true],
  [{}, { tty: true }, false],
  [{ args: ['a', 'b'] }, { args: ['a'] }, false],
  [{ env: [{ name: 'A' }, { name: 'B' }] }, { env: [{ name: 'B' }] }, true],
  [{ env: [{ name: 'A' }, { name: 'B' }] }, { env: [{ name: 'B' }, { name: 'A' }] }, false],
  [limits('500m'), limits(0.5), true],
  [limits('1Gi'), limits('1024Mi'), true],
  [limits('1G'), limits('1Gi'), false],
  [limits('1Pi'), limits('2Pi'), false],
])('a container with %j has all of %j: %s', (have, want, expected) => {
  expect(hasAll(running(have), running(want))).toBe(expected);
});

it('turns nulls into what the server stores', () => {
  const sent = pod(running({ ...limits(null), args: null, ports: [{ containerPort: 1, protocol: '' }] }).spec, {
    a: null,
  });
  expect(withoutNulls(sent)).toEqual(pod(running({ ...limits('0'), ports: [{ containerPort: 1 }] }).spec, { a: '' }));
  expect(withoutNulls({ ...sent, apiVersion: 'example.test/v1' }).spec).toEqual(sent.spec);
});

it('keeps an earlier copy of a variable only while something expands it', () => {
  const env = (...values) => running({ env: values.map((value) => ({ name: 'A', value })) });
  expect(withoutRepeatedEnv(env('1', '2'))).toEqual(env('2'));
  expect(withoutRepeatedEnv(env('1', '$(A):2'))).toEqual(env('1', '$(A):2'));
});

it('finds an exempt field by the key of its entry, wherever that entry now is', () => {
  const live = pod({
    containers: [
      { name: 'injected', image: 'x' },
      { name: 'main', image: 'mine' },
    ],
  });
  const path = ['spec', 'containers', '0', 'image'];
  expect(withFieldOf(running({ image: 'a' }), live, path)).toEqual(running({ image: 'mine' }));
  expect(withFieldOf(running({ image: 'a' }), running({}), path)).toEqual(running({}));
  expect(withFieldOf(running({ image: 'a' }), pod({}), path)).toEqual(running({ image: 'a' }));
});

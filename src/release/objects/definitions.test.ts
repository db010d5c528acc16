import { expect, it } from 'vitest';
import { isAsDefined, reasonToKeep } from './definitions.ts';

function crd(fields, annotations = {}, rule = {}) {
  const properties = Object.fromEntries(fields.map((name) => [name, { type: 'string', ...rule }]));
  const versions = [{ name: 'v1', schema: { openAPIV3Schema: { properties } } }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'c', annotations },
    spec: { versions },
  };
}
const from = (source) => ({ 'davit.dev/crd-source': source });
const stating = (version) => ({ 'example.test/version': version });
const marks = { 'meta.helm.sh/release-name': 'crds', 'meta.helm.sh/release-namespace': 'system' };
const lacks = "the chart's copy lacks the field b of v1, which others may rely on";

it.each([
  ['gains a field', crd(['a']), crd(['a', 'b']), undefined, undefined],
  ['would lose a field', crd(['a', 'b']), crd(['a']), undefined, lacks],
  ['loses a field that this release brought', crd(['a', 'b']), crd(['a']), crd(['a', 'b']), undefined],
  ['would lose a field that another release brought', crd(['a', 'b']), crd(['a']), crd(['a']), lacks],
  [
    'loses a field to a newer chart',
    crd(['a', 'b'], from('x@1.9.0')),
    crd(['a'], from('x@1.10.0')),
    undefined,
    undefined,
  ],
  ['came from another chart', crd(['a', 'b'], from('x@1.0.0')), crd(['a'], from('y@2.0.0')), undefined, lacks],
  [
    'states a newer version',
    crd(['a'], stating('v2.0.0')),
    crd(['a', 'b'], stating('v1.0.0')),
    undefined,
    "the chart's copy is older",
  ],
  [
    "is among a release's templates",
    crd(['a'], marks),
    crd(['a', 'b']),
    undefined,
    'the release system/crds manages it',
  ],
])('a shared CRD that %s', (_, live, wanted, shipped, reason) => {
  expect(reasonToKeep(live, wanted, shipped)).toBe(reason);
});

it('is changed by a chart that only drops a rule, and not by a new version of the chart alone', () => {
  expect(isAsDefined(crd(['a'], {}, { maxLength: 1 }), crd(['a']))).toBe(false);
  expect(isAsDefined(crd(['a'], from('x@1.0.0')), crd(['a'], from('x@2.0.0')))).toBe(true);
});

import { expect, test } from 'vitest';
import { suggest } from './suggest.ts';

const words = ['values', 'valuesFrom', 'version', 'repository', 'ref', 'url', 'targetNamespace', 'dependsOn'];

test.each([
  ['verison', 'version'],
  ['value', 'values'],
  ['valueFrom', 'valuesFrom'],
  ['depends_on', 'dependsOn'],
  ['URL', 'url'],
  ['uri', 'url'],
  ['repo', 'repository'],
  ['namespace', 'targetNamespace'],
  ['interval', undefined],
  ['tag', undefined],
  ['', undefined],
])('%j suggests %s', (word, meant) => expect(suggest(word, words)).toBe(meant));

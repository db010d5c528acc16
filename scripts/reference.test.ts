import { readFileSync } from 'node:fs';
import { Validator } from '@cfworker/json-schema';
import { loadAll } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { parseResources } from '../src/spec/resources.ts';
import { generatedFiles } from './reference.ts';

const files = generatedFiles();

test.each([...files])('%s is up to date', (name, text) => {
  const stored = readFileSync(new URL(`../${name}`, import.meta.url), 'utf8');
  expect(stored, 'run `npx tsx scripts/reference.ts`').toBe(text);
});

describe('the schema for editors', () => {
  const validator = new Validator({ $ref: 'file:///schemas/davit.json' }, '7');
  for (const [name, text] of files)
    if (name.startsWith('schemas/')) validator.addSchema(JSON.parse(text), `file:///${name}`);
  const release = (spec) => ({ apiVersion: 'davit.dev/v1alpha1', kind: 'Release', metadata: { name: 'web' }, spec });
  const chart = { path: 'web' };

  test.each([
    [release({ chart, values: { gone: null } }), true],
    [release({ chart, values: null, dependsOn: null }), true],
    [{ apiVersion: 'v1', kind: 'List', items: [release({ chart })] }, true],
    [release({ chart, timout: '1m' }), false],
    [release({ chart, timeout: null }), false],
    [release({ chart: null }), false],
    [{ ...release({ chart }), kind: 'Stack' }, false],
    [{ ...release({ chart }), kind: 'Relase' }, false],
    [{ apiVersion: 'v1', kind: 'List', items: [release({})] }, false],
  ])('agrees with the command on %j', (document, isValid) => {
    expect(validator.validate(document).valid).toBe(isValid);
    const parse = () => parseResources(JSON.stringify(document), 'file');
    if (isValid) expect(parse()).toHaveLength(1);
    else expect(parse).toThrow();
  });

  test.each(['releases.yaml', 'stack.yaml'])('takes the example %s', (name) => {
    const documents = loadAll(readFileSync(new URL(`../examples/shop/${name}`, import.meta.url), 'utf8'));
    expect(new Set(documents.map((document) => validator.validate(document).valid))).toEqual(new Set([true]));
  });
});

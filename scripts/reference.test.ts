import { readFileSync } from 'node:fs';
import { Validator } from '@cfworker/json-schema';
import { expect, test } from 'vitest';
import { generatedFiles } from './reference.ts';

const files = generatedFiles();

test.each([...files])('%s is up to date', (name, text) => {
  const stored = readFileSync(new URL(`../${name}`, import.meta.url), 'utf8');
  expect(stored, 'run `npx tsx scripts/reference.ts`').toBe(text);
});

test('the schema for editors takes a short Release, and marks a misspelt field', () => {
  const validator = new Validator(JSON.parse(files.get('schemas/release.json')), '7');
  const release = (spec) => ({ apiVersion: 'davit.dev/v1alpha1', kind: 'Release', metadata: { name: 'web' }, spec });
  expect(validator.validate(release({ chart: { path: 'web' }, values: { gone: null } })).valid).toBe(true);
  expect(validator.validate(release({ chart: { path: 'web' }, timout: '1m' })).valid).toBe(false);
});

import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TEMPLATES, VALUES } from '../../test/support/template-generator.ts';
import { differencesFromHelm } from '../../test/support/template-oracle.ts';
import { allFunctions } from './functions/table.ts';

// For a longer run: DAVIT_FUZZ_RUNS=5000 DAVIT_FUZZ_SEED=7 npx vitest run --project unit against-helm
const numRuns = Number(process.env.DAVIT_FUZZ_RUNS ?? 100);
const seed = Number(process.env.DAVIT_FUZZ_SEED ?? 1);

describe('generated templates give what Helm gives', () => {
  test.each(Object.keys(TEMPLATES))('%s', { timeout: 60_000 + 100 * numRuns }, async (kind) => {
    const count = kind === 'calls' ? 5 * numRuns : numRuns;
    const templates = fc.sample(TEMPLATES[kind], { seed, numRuns: count, unbiased: true });
    const { differences, rendered } = await differencesFromHelm(templates, VALUES);
    expect(differences).toEqual([]);
    expect(rendered).toBeGreaterThan(0);
  });
});

test('Helm has every function that we have, and lacks those that read the environment', async () => {
  const mention = (names) => `{{ if false }}${names.map((name) => `{{ ${name} }}`).join('')}{{ end }}`;
  const templates = [mention([...allFunctions().keys()]), mention(['env']), mention(['expandenv'])];
  expect(await differencesFromHelm(templates, '')).toEqual({ differences: [], rendered: 1 });
});

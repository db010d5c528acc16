import type { GoFunction } from '../../go/function.ts';
import { builtinFunctions } from './builtins.ts';
import { caseFunctions } from './case.ts';
import { certificateFunctions } from './certificates.ts';
import { comparisonFunctions } from './comparison.ts';
import { cryptoFunctions } from './crypto.ts';
import { dateFunctions } from './dates.ts';
import { dictFunctions } from './dicts.ts';
import { documentFunctions } from './documents.ts';
import { helmFunctions } from './helm.ts';
import { listFunctions } from './lists.ts';
import { locationFunctions } from './locations.ts';
import { numberFunctions } from './numbers.ts';
import { randomFunctions } from './random.ts';
import { reflectionFunctions } from './reflection.ts';
import { regexFunctions } from './regex.ts';
import { stringFunctions } from './strings.ts';
import { versionFunctions } from './versions.ts';
import { wordFunctions } from './words.ts';

let table: Map<string, GoFunction> | undefined;

/** Every function that Helm offers to templates, by name. */
export function allFunctions(): ReadonlyMap<string, GoFunction> {
  table ??= new Map(
    [
      builtinFunctions,
      caseFunctions,
      certificateFunctions,
      comparisonFunctions,
      cryptoFunctions,
      dateFunctions,
      dictFunctions,
      documentFunctions,
      helmFunctions,
      listFunctions,
      locationFunctions,
      numberFunctions,
      randomFunctions,
      reflectionFunctions,
      regexFunctions,
      stringFunctions,
      versionFunctions,
      wordFunctions,
    ].flatMap(Object.entries),
  );
  return table;
}

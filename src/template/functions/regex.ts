import { spendOnCharacters } from '../../go/budget.ts';
import { rejoinBytes } from '../../go/bytes.ts';
import { fn, type FunctionTable, type GoFunction } from '../../go/function.ts';
import { compileRegexp, RegexpSyntaxError } from '../../go/regexp.ts';
import { stringSlice } from '../../go/value.ts';
import { withMustForms } from './must.ts';

function replacing(literal: boolean): GoFunction {
  return fn(['string', 'string', 'string'], (pattern, text, replacement) =>
    rejoinBytes(compileRegexp(pattern).replaceAll(text, replacement, literal)),
  );
}

export const regexFunctions: FunctionTable = {
  regexMatch: fn(['string', 'string'], (pattern, text) => {
    try {
      return compileRegexp(pattern).test(text);
    } catch (error) {
      if (error instanceof RegexpSyntaxError) return false;
      throw error;
    }
  }),
  mustRegexMatch: fn(['string', 'string'], (pattern, text) => compileRegexp(pattern).test(text)),
  regexQuoteMeta: fn(['string'], (text) => {
    spendOnCharacters(text.length);
    return text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');
  }),
  ...withMustForms({
    regexFind: fn(['string', 'string'], (pattern, text) => compileRegexp(pattern).findAll(text, 1)[0] ?? ''),
    regexFindAll: fn(['string', 'string', 'int'], (pattern, text, limit) => {
      const found = compileRegexp(pattern).findAll(text, limit);
      return stringSlice(found.length > 0 ? found : null);
    }),
    regexReplaceAll: replacing(false),
    regexReplaceAllLiteral: replacing(true),
    regexSplit: fn(['string', 'string', 'int'], (pattern, text, limit) =>
      stringSlice(compileRegexp(pattern).split(text, limit)),
    ),
  }),
};

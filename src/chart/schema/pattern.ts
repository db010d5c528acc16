import { compileRegexp, RegexpSyntaxError } from '../../go/regexp.ts';

/** A search with Go's regular expressions, in time linear in the text. Undefined for a pattern that Go refuses. */
export function compilePattern(source: string): ((text: string) => boolean) | undefined {
  try {
    const pattern = compileRegexp(source);
    return (text) => pattern.test(text);
  } catch (error) {
    if (error instanceof RegexpSyntaxError) return undefined;
    throw error;
  }
}

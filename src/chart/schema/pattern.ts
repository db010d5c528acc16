import { RE2JS } from 're2js';

/** A search with Go's regular expressions, in time linear in the text. Undefined for a pattern that Go refuses. */
export function compilePattern(source: string): ((text: string) => boolean) | undefined {
  try {
    const pattern = RE2JS.compile(source);
    return (text) => pattern.matcher(text).find();
  } catch {
    return undefined;
  }
}

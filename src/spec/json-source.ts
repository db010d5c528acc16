import type { YamlSource } from '../go/yaml/read.ts';

/** The last branch takes every other escape, so that an escaped backslash is not seen as the start of one. */
const escapes = /(\\\/|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2})|\\./gi;

/**
 * JSON is YAML but for two escapes that many JSON writers use: `\/`, and a surrogate pair for an emoji. This writes them
 * out in a JSON file, and leaves every other source as it is.
 */
export function jsonAsYaml(source: YamlSource): YamlSource {
  const text = typeof source === 'string' ? source : new TextDecoder().decode(source);
  if (!/\\(\/|ud[89ab])/i.test(text)) return source;
  try {
    JSON.parse(text);
  } catch {
    return source;
  }
  return text.replace(escapes, (sequence, foreign?: string) => (foreign ? JSON.parse(`"${foreign}"`) : sequence));
}

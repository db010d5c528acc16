/** The texts of a reply's `Warning` headers, which Node joins with commas. */
export function warningsOf(header: string | undefined): string[] {
  const matches = header?.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g) ?? [];
  return Array.from(matches, ([, text = '']) => Buffer.from(text.replace(/\\(.)/g, '$1'), 'latin1').toString());
}

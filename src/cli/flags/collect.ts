/** For a flag that may be repeated. */
export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** For a flag that may also hold several items with commas between them. An item with a comma goes in double quotes. */
export function collectList(text: string, earlier: string[] = []): string[] {
  const items = text === '' ? [] : [...text.matchAll(/(?:^|,)(?:"((?:[^"]|"")*)"(?=,|$)|([^,]*))/g)];
  return [...earlier, ...items.map(([, quoted, plain = '']) => quoted?.replaceAll('""', '"') ?? plain)];
}

import type { Builder, Node } from './composer.ts';
import { Cursor } from './cursor.ts';
import type { Position } from './error.ts';
import { Parser } from './parser.ts';
import { jsonBuilder } from './read.ts';
import type { YamlSource } from './source.ts';

/**
 * Where the key or list item at `path` stands, in the document with this index in `readYamlDocuments`. If the path
 * leaves the data, it is the place of the last step that exists.
 */
export type YamlLocator = (documentIndex: number, path: readonly PropertyKey[]) => Position;

/** Parses the text again, once, and only as far as it is asked about. */
export function yamlLocator(source: YamlSource): YamlLocator {
  const offsets = new Map<Node, Map<string, number>>();
  const record = (parent: Node, key: string, offset: number): void => {
    offsets.set(parent, (offsets.get(parent) ?? new Map()).set(key, offset));
  };
  const builder: Builder = {
    ...jsonBuilder,
    set(map, key, value, offset) {
      record(map, key, offset);
      jsonBuilder.set(map, key, value, offset);
    },
    push(list, item, offset) {
      record(list, String(list.length), offset);
      list.push(item);
    },
  };
  const cursor = new Cursor(source, undefined);
  const parser = new Parser(cursor, builder);
  const documents: { value: Node; offset: number }[] = [];
  let lineStarts: number[] | undefined;

  return (documentIndex, path) => {
    while (documents.length <= documentIndex) documents.push(parser.nextDocument() ?? { value: null, offset: 0 });
    let { value, offset } = documents[documentIndex] ?? { value: null, offset: 0 };
    for (const step of path.map(String)) {
      const found = offsets.get(value)?.get(step);
      if (found === undefined) break;
      offset = found;
      value = (value as Record<string, Node>)[step] ?? null;
    }
    lineStarts ??= [0, ...Array.from(cursor.text.matchAll(/\n/g), ({ index }) => index + 1)];
    return positionAmong(lineStarts, offset);
  };
}

function positionAmong(lineStarts: readonly number[], offset: number): Position {
  let low = 0;
  let high = lineStarts.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if ((lineStarts[middle] as number) <= offset) low = middle;
    else high = middle - 1;
  }
  return { line: low + 1, column: offset - (lineStarts[low] as number) + 1 };
}

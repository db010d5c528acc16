import { allocate } from '../go/budget.ts';
import { SPACES } from '../go/unicode.ts';

/** What a render holds for one document, besides its text and its object. */
const DOCUMENT_BYTES = 1000;
const NOT_SPACE = new RegExp(`[^${SPACES}]`);
/** Go's `\s`. */
const SEPARATOR_PADDING = ' \t\n\f\r';

function trimStart(text: string): string {
  const start = text.search(NOT_SPACE);
  return start < 0 ? '' : text.slice(start);
}

/**
 * Cuts rendered text into documents as Helm does: at any line that starts with `---`, together with the white space on
 * both sides. That white space includes the newline that the next separator would need, and the last document keeps
 * its own.
 */
export function splitDocuments(rendered: string): string[] {
  const text = trimStart(rendered);
  const skipPadding = (from: number): number => {
    let place = from;
    while (place < text.length && SEPARATOR_PADDING.includes(text.charAt(place))) place++;
    return place;
  };
  const documents: string[] = [];
  let start = text.startsWith('---') ? skipPadding(3) : 0;
  for (let cut = text.indexOf('\n---', start); cut >= 0; cut = text.indexOf('\n---', start)) {
    let end = cut;
    while (end > start && SEPARATOR_PADDING.includes(text.charAt(end - 1))) end--;
    allocate(DOCUMENT_BYTES);
    documents.push(text.slice(start, end));
    start = skipPadding(cut + 4);
  }
  documents.push(text.slice(start));
  return documents.map(trimStart).filter((document) => document !== '');
}

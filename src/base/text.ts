export function firstLine(text: string): string {
  return text.split('\n', 1)[0] ?? '';
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** One UTF-16 code unit, as JSON and YAML write it when it may not stand as it is. */
export function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

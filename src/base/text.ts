export function firstLine(text: string): string {
  return text.split('\n', 1)[0] ?? '';
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

export const maskText = '***';
/** Shorter text would match all over a message, and tells nothing. */
export const shortest = 4;
/** Shorter text is masked only as a whole word, so that the user `admin` leaves `administrator` alone. */
export const shortestPart = 8;
/** With more forms than this, it is quicker to walk the text once than to search it for each. */
const mostToSearch = 32;
const mostToRemember = 10_000;
const base64Run = /[A-Za-z0-9+/]{12,}={0,2}/g;

export function replaceText(text: string, form: string, substitute: string): string {
  if (!text.includes(form)) return text;
  if (form.length >= shortestPart) return text.replaceAll(form, () => substitute);
  const word = new RegExp(`(?<!(?<!\\\\)[A-Za-z0-9])${form.replace(/[^\w\s]/g, '\\$&')}(?![A-Za-z0-9])`, 'g');
  return text.replace(word, () => substitute);
}

/** Gives those of the forms that a text may hold, in their order. */
function finderOf(forms: readonly string[]): (text: string) => readonly string[] {
  if (forms.length <= mostToSearch) return () => forms;
  const byStart = new Map<string, number[]>();
  forms.forEach((form, index) => {
    const start = form.slice(0, shortest);
    if (!byStart.get(start)?.push(index)) byStart.set(start, [index]);
  });
  return (text) => {
    const found = new Set<number>();
    for (let at = 0; at + shortest <= text.length; at++)
      for (const index of byStart.get(text.slice(at, at + shortest)) ?? [])
        if (text.startsWith(forms[index] as string, at)) found.add(index);
    return [...found].sort((a, b) => a - b).map((index) => forms[index] as string);
  };
}

export function maskerOf(forms: readonly string[]): (text: string) => string {
  if (forms.length === 0) return (text) => text;
  const find = finderOf(forms);
  const maskForms = (text: string): string =>
    find(text).reduce((masked, form) => replaceText(masked, form, maskText), text);
  // As in the base64 of `user:password`, where the password's own base64 does not appear.
  const maskEncoded = (run: string): string => {
    const decoded = Buffer.from(run, 'base64').toString();
    return maskForms(decoded) === decoded ? run : maskText;
  };
  // Keys and the descriptions in CRDs come thousands of times.
  const known = new Map<string, string>();
  return (text) => {
    const masked = known.get(text) ?? maskForms(text.replace(base64Run, maskEncoded));
    if (known.size < mostToRemember) known.set(text, masked);
    return masked;
  };
}

/** The ways in which a text shows up in manifests and in the messages of Go programs. */
export function spellings(text: string): string[] {
  const trimmed = text.trim();
  const quoted = JSON.stringify(trimmed).slice(1, -1);
  const lines = trimmed.split('\n').map((line) => line.trim());
  return [
    trimmed,
    quoted,
    JSON.stringify(quoted).slice(1, -1),
    quoted.replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`),
    trimmed.replaceAll("'", "''"),
    encodeURIComponent(Buffer.from(trimmed).toString()),
    Buffer.from(text).toString('base64'),
    ...lines.filter((line) => line.length >= shortestPart),
  ];
}

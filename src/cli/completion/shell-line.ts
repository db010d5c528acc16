import type { Environment } from '../../base/directories.ts';

/** A command line up to the cursor. */
interface ShellLine {
  /** Without their quoting. The last is the one under the cursor, and may be empty. */
  words: string[];
  /** The quote that is still open at the cursor. */
  quote: string | undefined;
}

/** Splits as a shell would, and expands `~` and plain variables, so that `--kubeconfig ~/lab` is found. Nothing is run. */
export function readShellLine(line: string, env: Environment): ShellLine {
  const words: string[] = [];
  let word: string | undefined;
  let quote: string | undefined;
  for (let index = 0; index < line.length; index++) {
    let text = line.charAt(index);
    const variable = text === '$' && quote !== "'" && /^\$(?:(\w+)|\{(\w+)\})/.exec(line.slice(index));
    if (!quote && /\s/.test(text)) {
      if (word !== undefined) words.push(word);
      word = undefined;
      continue;
    }
    if (variable) {
      text = env[variable[1] ?? variable[2] ?? ''] ?? '';
      index += variable[0].length - 1;
    } else if (text === '\\' && (!quote || (quote === '"' && /["$`\\]/.test(line.charAt(index + 1))))) {
      text = line.charAt(++index);
      if (text === '\n') continue;
    } else if (quote ? text === quote : text === '"' || text === "'") {
      quote = quote ? undefined : text;
      text = '';
    } else if (word === undefined && line.startsWith('~/', index)) text = env.HOME ?? '~';
    word = (word ?? '') + text;
  }
  return { words: [...words, word ?? ''], quote };
}

/** What to type, inside that quote or outside any, so that the shell reads this text and nothing more. */
export function typed(text: string, quote: string | undefined): string {
  if (quote === "'") return text.replaceAll("'", "'\\''");
  if (quote === '"') return text.replace(/["$`\\]/g, '\\$&').replaceAll('!', '"\\!"');
  return text.replace(/[^\w@%+=:,./\u0080-\uffff-]/g, '\\$&');
}

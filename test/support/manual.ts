import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const root = resolve(import.meta.dirname, '../..');

/** A fenced block. Its marks follow the language, and CONTRIBUTING.md says what each one means. */
export interface Block {
  /** As `page:line`. */
  place: string;
  language: string;
  marks: Record<string, string>;
  text: string;
}

export interface Page {
  /** From the repository's root. */
  path: string;
  blocks: Block[];
  /** All but the blocks. */
  prose: string;
}

const fence = /^```(\S*)(.*)\n([\s\S]*?)^```$/gm;

function parsePage(path: string, content: string): Page {
  const blocks = [...content.matchAll(fence)].map(({ 1: language = '', 2: rest = '', 3: text = '', index }) => {
    const marks = [...rest.matchAll(/([\w-]+)(?:="([^"]*)"|=(\S+))?/g)].map(([, key, quoted, bare]) => [
      key,
      quoted ?? bare ?? '',
    ]);
    const place = `${path}:${content.slice(0, index).split('\n').length}`;
    return { place, language, marks: Object.fromEntries(marks), text };
  });
  return { path, blocks, prose: content.replace(fence, '') };
}

export function filesUnder(folder: string, ending: string): string[] {
  const names = readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' });
  return names.filter((name) => name.endsWith(ending)).map((name) => join(folder, name));
}

export const textOf = (path: string): string => readFileSync(join(root, path), 'utf8');

export const pages: Page[] = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...filesUnder('docs', '.md')].map(
  (path) => parsePage(path, textOf(path)),
);

export const isShell = ({ language }: Block): boolean => language === 'sh' || language === 'console';

export const isRun = (block: Block): boolean =>
  (isShell(block) || block.language === 'ts') && !block.marks['only-parsed'] && !block.marks['covered-by'];

/** What a shell block runs. In a `console` block, each command is followed by what it prints. */
export function stepsOf({ language, text }: Block): { script: string; shown?: string }[] {
  if (language !== 'console') return [{ script: text }];
  return text
    .split(/^\$ /m)
    .slice(1)
    .map((step) => ({ script: step.slice(0, step.indexOf('\n') + 1), shown: step.slice(step.indexOf('\n') + 1) }));
}

const squeeze = (line: string): string => line.trim().replace(/\s+/g, ' ');
const linesOf = (text: string): string[] => text.split('\n').map(squeeze).filter(Boolean);

/** Spacing aside, the output must be what is shown. `...` stands for any text in a line, and alone for any lines. */
export function matchesShown(output: string, shown: string): boolean {
  const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const patterns = linesOf(shown).map((line) =>
    line === '...' ? '(?:.*\n)*' : `${line.split('...').map(literal).join('.*')}\n`,
  );
  return new RegExp(`^${patterns.join('')}$`).test(
    linesOf(output)
      .map((line) => `${line}\n`)
      .join(''),
  );
}

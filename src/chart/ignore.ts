import { DavitError } from '../base/error.ts';
import { pathPattern } from './glob.ts';

/** Takes a slash-separated path from the chart's root. */
export type IgnoreRule = (path: string, isFolder: boolean) => boolean;

const HIDDEN_TEMPLATES = 'templates/.?*';

function parseRule(rule: string, line: number): IgnoreRule {
  const negated = rule.startsWith('!');
  const onlyFolders = rule.endsWith('/');
  const pattern = rule.slice(Number(negated), onlyFolders ? -1 : undefined);
  const matches = rule.includes('**') ? undefined : pathPattern(pattern.replace(/^\//, ''));
  if (!matches) {
    throw new DavitError('invalid-chart', `.helmignore:${line}: "${rule}" is not a valid pattern`, {
      hint: 'A pattern may use *, ? and [a-z], but not **.',
    });
  }
  const wholePath = pattern.includes('/');
  // Unlike git, Helm takes `!x` to mean "ignore everything but x".
  return (path, isFolder) =>
    negated !== ((isFolder || !onlyFolders) && matches(wholePath ? path : path.slice(path.lastIndexOf('/') + 1)));
}

/** What a chart folder leaves out, given the text of its `.helmignore`. */
export function parseIgnoreFile(text: string): IgnoreRule {
  const rules = [...text.split('\n'), HIDDEN_TEMPLATES]
    .map((line) => line.trim())
    .flatMap((rule, index) => (rule === '' || rule.startsWith('#') ? [] : [parseRule(rule, index + 1)]));
  return (path, isFolder) => rules.some((ignores) => ignores(path, isFolder));
}

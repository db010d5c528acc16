/**
 * Even code that never runs costs start-up time, in proportion to its size. So these commands start from a minified
 * bundle that holds no other, and all the rest from `cli.cjs`.
 */
export const smallBundles: Record<string, readonly string[]> = {
  'cli-template.cjs': ['template'],
  'cli-list.cjs': ['list', 'history'],
  'cli-release.cjs': ['install', 'upgrade', 'uninstall'],
  'cli-declared.cjs': ['apply', 'plan', 'delete', 'rollback'],
};

export const fullBundle = 'cli.cjs';

export function bundleOf(command: string): string {
  return Object.keys(smallBundles).find((file) => smallBundles[file]?.includes(command)) ?? fullBundle;
}

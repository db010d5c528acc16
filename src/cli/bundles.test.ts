import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { commandGroups } from './command-groups.ts';
import { smallBundles } from './bundles.ts';

/** The modules and packages that are initialised whenever the command starts. */
async function loadedAtStart(command) {
  const entry = `src/cli/commands/${command}.ts`;
  const options = { bundle: true, platform: 'node', format: 'esm', packages: 'external', write: false, outdir: 'none' };
  const { metafile } = await build({ ...options, entryPoints: [entry], metafile: true });
  const loaded = new Set([entry]);
  for (const file of loaded)
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) if (kind !== 'dynamic-import') loaded.add(path);
  return [...loaded];
}

test('a small bundle holds only commands that exist', () => {
  const names = commandGroups.flatMap(({ commands }) => commands.map(({ name }) => name));
  expect(names).toEqual(expect.arrayContaining(Object.values(smallBundles).flat()));
});

test.each(['template', 'list', 'upgrade', 'rollback', 'uninstall'])(
  '%s builds no schema of a resource',
  async (command) => {
    const loaded = await loadedAtStart(command);
    expect(loaded).toContain('commander');
    expect(loaded).not.toContain('zod');
  },
);

import { createHash } from 'node:crypto';
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { fullBundle, smallBundles } from '../src/cli/bundles.ts';
import { buildWeb } from './build-web.ts';
import { noteBundledPackages, writeLicences } from './licences.ts';

/** Large, rarely needed or LGPL: these stay out of the bundle and load on demand. */
const loadedOnDemand = ['node-forge', 'openpgp', 'bcryptjs', 'pg', 'mysql2', 'mongodb', '@nats-io/*', 'aws4fetch'];

const common: BuildOptions = { bundle: true, platform: 'node', target: 'node20.19', logLevel: 'warning' };

/** Commander needs `node:child_process` only for subcommands that are programs, and loading it takes milliseconds. */
const withoutCommanderProcesses: Plugin = {
  name: 'without-commander-processes',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:child_process$/ }, ({ path, importer }) =>
      /node_modules[\\/]commander[\\/]/.test(importer) ? { path, namespace: 'left-out' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: '' }));
  },
};

function onlyCommands(names: readonly string[]): Plugin {
  return {
    name: 'only-commands',
    setup(bundler) {
      bundler.onLoad({ filter: /cli[\\/]commands[\\/][^\\/]+\.ts$/ }, ({ path }) =>
        names.includes(basename(path, '.ts')) ? undefined : { contents: '' },
      );
      // Only a resource file leads these commands to a catalogue, whose schemas would bring zod along.
      if (!names.includes('apply'))
        bundler.onLoad({ filter: /source[\\/]catalog[\\/]open\.ts$/ }, () => ({ contents: '' }));
    },
  };
}

/** The launcher compiles the result as a script: one function, ASCII only, with no `import()`. */
async function buildCommands(file: string, commands?: readonly string[]): Promise<Buffer> {
  await build({
    ...common,
    entryPoints: ['src/cli/main.ts'],
    outfile: `dist/${file}`,
    format: 'cjs',
    mainFields: ['module', 'main'],
    external: loadedOnDemand,
    plugins: [noteBundledPackages, withoutCommanderProcesses, ...(commands ? [onlyCommands(commands)] : [])],
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__filename' },
    minifyWhitespace: true,
    minifyIdentifiers: commands !== undefined,
    minifySyntax: commands !== undefined,
    lineLimit: 500,
    legalComments: 'none',
    banner: { js: '(function (require, __filename) {"use strict";' },
    footer: { js: '})' },
  });
  const bundle = readFileSync(`dist/${file}`);
  const foreign = bundle.findIndex((byte) => byte > 127);
  if (foreign >= 0)
    throw new Error(`escape the non-ASCII character in: ${bundle.subarray(foreign - 40, foreign + 40).toString()}`);
  return bundle;
}

const bundles = await Promise.all([
  buildCommands(fullBundle),
  ...Object.entries(smallBundles).map(([file, names]) => buildCommands(file, names)),
]);

await build({
  ...common,
  entryPoints: ['src/cli/launch.ts'],
  outfile: 'dist/davit.cjs',
  format: 'cjs',
  banner: { js: '#!/usr/bin/env node' },
  define: {
    BUNDLE_HASH: JSON.stringify(createHash('sha256').update(Buffer.concat(bundles)).digest('hex').slice(0, 16)),
  },
});
chmodSync('dist/davit.cjs', 0o755);

await build({
  ...common,
  entryPoints: ['src/controller/render/worker.ts'],
  outfile: 'dist/render-worker.cjs',
  format: 'cjs',
  mainFields: ['module', 'main'],
  external: loadedOnDemand,
  define: { 'import.meta.url': '__filename' },
  minifyWhitespace: true,
  lineLimit: 500,
  legalComments: 'none',
  plugins: [noteBundledPackages],
});

// In one file, the imports of whatever loads on demand would move to the top, and every program would load each driver.
rmSync('dist/library', { recursive: true, force: true });
await build({
  ...common,
  entryPoints: ['src/index.ts'],
  outdir: 'dist',
  splitting: true,
  chunkNames: 'library/[name]-[hash]',
  format: 'esm',
  packages: 'external',
});

await buildWeb();
writeLicences('dist/THIRD-PARTY-LICENSES.txt');

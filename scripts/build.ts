import { createHash } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { type BuildOptions, build } from 'esbuild';
import { buildWeb } from './build-web.ts';

/** Large, rarely needed or LGPL: these stay out of the bundle and load on demand. */
const loadedOnDemand = [
  'node-forge',
  'openpgp',
  'bcryptjs',
  'pg',
  'mysql2',
  'mongodb',
  '@redis/client',
  '@nats-io/*',
  'aws4fetch',
];

const common: BuildOptions = { bundle: true, platform: 'node', target: 'node20.19', logLevel: 'warning' };

// The launcher compiles this file as a script: one function, ASCII only, with no `import()`.
await build({
  ...common,
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/cli.cjs',
  format: 'cjs',
  mainFields: ['module', 'main'],
  external: loadedOnDemand,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__filename' },
  minifyWhitespace: true,
  lineLimit: 500,
  legalComments: 'external',
  banner: { js: '(function (require, __filename) {"use strict";' },
  footer: { js: '})' },
});
const bundle = readFileSync('dist/cli.cjs');
const foreign = bundle.findIndex((byte) => byte > 127);
if (foreign >= 0)
  throw new Error(`escape the non-ASCII character in: ${bundle.subarray(foreign - 40, foreign + 40).toString()}`);

await build({
  ...common,
  entryPoints: ['src/cli/launch.ts'],
  outfile: 'dist/davit.cjs',
  format: 'cjs',
  banner: { js: '#!/usr/bin/env node' },
  define: { BUNDLE_HASH: JSON.stringify(createHash('sha256').update(bundle).digest('hex').slice(0, 16)) },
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
  legalComments: 'external',
});

await build({
  ...common,
  entryPoints: ['src/index.ts'],
  outfile: 'dist/index.js',
  format: 'esm',
  packages: 'external',
});

await buildWeb();

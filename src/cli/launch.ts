import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { cacheDirectory } from '../base/directories.ts';
import { bundleOf, fullBundle } from './bundles.ts';
import { learningRuns, removeOldCaches } from './code-caches.ts';

/** Set by the build: V8 checks only the length of the source against a code cache. */
declare const BUNDLE_HASH: string;

// One cache a command, since each holds only the functions that its run compiled.
const command = /^[a-z]+$/.exec(process.argv[2] ?? '')?.[0] ?? 'help';
// Only the full bundle keeps the names that a stack trace needs.
const isDebugging = Boolean(process.env.DAVIT_DEBUG);
const bundle = join(__dirname, isDebugging ? fullBundle : bundleOf(command));
const cacheFile = join(
  cacheDirectory(process.env),
  'code',
  `${BUNDLE_HASH}-${process.version}-${process.arch}`,
  isDebugging ? `${command}-debug` : command,
);

function readCache(): Buffer | undefined {
  try {
    return readFileSync(cacheFile);
  } catch {
    return undefined;
  }
}

function saveCache(script: Script, runs: number): void {
  try {
    const isNewBuild = mkdirSync(dirname(cacheFile), { recursive: true, mode: 0o700 }) !== undefined;
    const draft = `${cacheFile}.${process.pid}`;
    writeFileSync(draft, Buffer.concat([script.createCachedData(), Buffer.of(runs)]));
    renameSync(draft, cacheFile);
    if (isNewBuild) removeOldCaches(dirname(dirname(cacheFile)));
  } catch {
    // A read-only home only costs start-up time.
  }
}

const cache = readCache();
const script = new Script(readFileSync(bundle, 'latin1'), { filename: bundle, cachedData: cache?.subarray(0, -1) });
const runs = script.cachedDataRejected ? 0 : (cache?.at(-1) ?? 0);
if (runs < learningRuns) {
  process.once('exit', (code) => {
    if (code === 0) saveCache(script, runs + 1);
  });
}
script.runInThisContext()(require, bundle);

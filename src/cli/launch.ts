import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { cacheDirectory } from '../base/directories.ts';

/** Set by the build: V8 checks only the length of the source against a code cache. */
declare const BUNDLE_HASH: string;

const bundle = join(__dirname, 'cli.cjs');
// One cache a command, since each holds only the functions that its run compiled.
const command = /^[a-z]+$/.exec(process.argv[2] ?? '')?.[0] ?? 'help';
const cacheFile = join(
  cacheDirectory(process.env),
  'code',
  `${BUNDLE_HASH}-${process.version}-${process.arch}`,
  command,
);

function readCache(): Buffer | undefined {
  try {
    return readFileSync(cacheFile);
  } catch {
    return undefined;
  }
}

function saveCache(script: Script): void {
  try {
    mkdirSync(dirname(cacheFile), { recursive: true, mode: 0o700 });
    const draft = `${cacheFile}.${process.pid}`;
    writeFileSync(draft, script.createCachedData());
    renameSync(draft, cacheFile);
  } catch {
    // A read-only home only costs start-up time.
  }
}

const cachedData = readCache();
const script = new Script(readFileSync(bundle, 'latin1'), { filename: bundle, cachedData });
if (!cachedData || script.cachedDataRejected) {
  process.once('exit', (code) => {
    if (code === 0) saveCache(script);
  });
}
script.runInThisContext()(require, bundle);

// Bundling copies other projects' code, and their licences ask to travel with it.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Plugin } from 'esbuild';

/** The folders of the packages that any build of this process has bundled. */
const bundled = new Set<string>();

export const noteBundledPackages: Plugin = {
  name: 'note-bundled-packages',
  setup(build) {
    build.initialOptions.metafile = true;
    build.onEnd(({ metafile }) => {
      for (const input of Object.keys(metafile?.inputs ?? {})) {
        const folder = /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0];
        if (folder) bundled.add(resolve(folder));
      }
    });
  },
};

function manifestIn(folder: string): { name: string; version: string; license: string; dependencies?: object } {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
}

function findPackage(name: string, from: string): string {
  const folder = join(from, 'node_modules', name);
  if (existsSync(folder)) return folder;
  if (from === dirname(from)) throw new Error(`${name} is not installed`);
  return findPackage(name, dirname(from));
}

function noticeOf(folder: string): string {
  const { name, version, license } = manifestIn(folder);
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)\b/i.test(file));
  if (files.length === 0) throw new Error(`${name} is bundled, but has no licence file`);
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`== ${name} ${version} (${license})`, ...texts].join('\n\n');
}

export function writeLicences(file: string): void {
  // A package may come with its own dependencies already bundled in.
  for (const folder of bundled)
    for (const name of Object.keys(manifestIn(folder).dependencies ?? {})) bundled.add(findPackage(name, folder));
  const notices = Array.from(bundled, noticeOf).sort();
  writeFileSync(file, `${['The bundles in this folder hold code of these packages.', ...notices].join('\n\n\n')}\n`);
}

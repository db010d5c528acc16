import { cpSync, rmSync } from 'node:fs';
import { build } from 'esbuild';
import { noteBundledPackages } from './licences.ts';

/** Writes the dashboard's page. Everything it loads is a file of its own, as the content security policy demands. */
export async function buildWeb(): Promise<void> {
  rmSync('dist/web', { recursive: true, force: true });
  await build({
    entryPoints: { app: 'web/main.tsx', theme: 'web/theme-boot.ts' },
    outdir: 'dist/web/assets',
    tsconfig: 'web/tsconfig.json',
    bundle: true,
    minify: true,
    format: 'iife',
    target: ['chrome123', 'firefox121', 'safari17.5'],
    plugins: [noteBundledPackages],
    logLevel: 'warning',
  });
  cpSync('web/public', 'dist/web', { recursive: true });
}

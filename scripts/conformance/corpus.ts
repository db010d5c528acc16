import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { DavitError } from '../../src/base/error.ts';

const cases = z
  .array(z.object({ chart: z.string(), values: z.string().nullish(), expect: z.enum(['same', 'random', 'error']) }))
  .min(1);

/** `chart` and `values` are absolute paths. */
export type Case = z.infer<typeof cases>[number] & { label: string };

export const release = { name: 'rel', namespace: 'ns', kubeVersion: '1.34.3' };
export const builtCommand = fileURLToPath(new URL('../../dist/davit.cjs', import.meta.url));

export function readCorpus(folder: string): Case[] {
  const file = join(folder, 'cases.json');
  if (!existsSync(file)) throw new DavitError('usage', `${file} does not exist`);
  const parsed = cases.safeParse(JSON.parse(readFileSync(file, 'utf8')));
  if (!parsed.success) throw new DavitError('usage', `${file}:\n${z.prettifyError(parsed.error)}`);
  return parsed.data.map(({ chart, values, expect }) => {
    // Both programs refuse a missing file, which would pass for an `error` case.
    const absent = [chart, values].find((name) => name && !existsSync(resolve(folder, name)));
    if (absent) throw new DavitError('usage', `${file} names ${absent}, which does not exist`);
    return {
      label: values ? `${chart} -f ${values}` : chart,
      chart: resolve(folder, chart),
      values: values && resolve(folder, values),
      expect,
    };
  });
}

/** The same for both programs. */
export function templateWords({ chart, values }: Pick<Case, 'chart' | 'values'>): string[] {
  const flags = ['--namespace', release.namespace, '--kube-version', release.kubeVersion, '--include-crds'];
  return ['template', release.name, chart, ...flags, ...(values ? ['-f', values] : [])];
}

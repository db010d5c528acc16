import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { toolPath } from './tools.ts';

export type Files = Readonly<Record<string, string | Buffer>>;

interface OracleChart {
  /** Keyed by path inside the chart. Without a `Chart.yaml`, the chart is `oracle`, version 1.0.0. */
  files: Files;
  /** The text of a values file, passed with `-f`. */
  values?: string | Buffer;
  /** Further words for `helm template`. */
  flags?: readonly string[];
}

/** `error` is stderr, and is set only if the program failed. */
export interface Outcome {
  output: string;
  error: string | undefined;
}

export const defaultChartYaml = 'apiVersion: v2\nname: oracle\nversion: 1.0.0\n';

export async function writeFiles(folder: string, files: Files): Promise<void> {
  for (const [name, data] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), data);
  }
}

export async function inTemporaryFolder<T>(task: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'davit-'));
  try {
    return await task(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Runs a program with `home` as its home and working folder, so it sees none of the user's settings or clusters. */
export function runIsolated(
  program: string,
  words: readonly string[],
  home: string,
  encoding: 'utf8' | 'latin1' = 'utf8',
): Promise<Outcome> {
  const options = { cwd: home, env: { HOME: home, PATH: process.env.PATH, TZ: 'UTC' }, maxBuffer: 1 << 29, encoding };
  return new Promise((resolve, reject) => {
    execFile(program, words, options, (failure, output, errors) => {
      if (failure && typeof failure.code !== 'number') reject(failure);
      else resolve({ output, error: failure ? errors : undefined });
    });
  });
}

/** What `helm template release-name CHART` prints for a chart held in memory. */
export async function helmTemplate({ files, values, flags = [] }: OracleChart): Promise<Outcome> {
  const helm = await toolPath('helm');
  return inTemporaryFolder(async (folder) => {
    await writeFiles(join(folder, 'chart'), { 'Chart.yaml': defaultChartYaml, ...files });
    if (values !== undefined) await writeFile(join(folder, 'user.yaml'), values);
    const valueFlags = values === undefined ? [] : ['-f', 'user.yaml'];
    return runIsolated(helm, ['template', 'release-name', './chart', ...valueFlags, ...flags], folder);
  });
}

/**
 * The exact bytes that each template gives, from one Helm run; they need not be YAML. They are what `include` sees, so
 * `<no value>` is still there. Template `i` is the file `oracle/templates/_i.tpl`. One failure fails the run.
 */
export async function helmEvaluate(
  templates: readonly string[],
  chart: Partial<OracleChart> = {},
): Promise<{ results: Buffer[]; error: string | undefined }> {
  const files = {
    ...chart.files,
    ...Object.fromEntries(templates.map((text, index) => [`templates/_${index}.tpl`, text])),
    'templates/results.yaml': templates
      .map((_, index) => `#=>{{ include (print .Template.BasePath "/_${index}.tpl") . | b64enc }};\n`)
      .join(''),
  };
  const { output, error } = await helmTemplate({ ...chart, files });
  const results = [...output.matchAll(/^#=>(.*);$/gm)].map(([, encoded = '']) => Buffer.from(encoded, 'base64'));
  return { results, error };
}

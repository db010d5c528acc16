import { join } from 'node:path';
import { chartFromFiles } from '../../src/chart/load.ts';
import { renderChart } from '../../src/chart/render.ts';
import { fromBytes } from '../../src/go/bytes.ts';
import {
  defaultChartYaml,
  type Files,
  helmEvaluate,
  inTemporaryFolder,
  runIsolated,
  writeFiles,
} from './helm-oracle.ts';
import { toolPath } from './tools.ts';

export type Result = { text: string; error?: undefined } | { text?: undefined; error: string };

interface Difference {
  template: string;
  davit: Result;
  helm: Result;
}

/** The few documented things that Davit refuses outright where Helm goes on. */
function isRefusal({ error = '' }: Result): boolean {
  return /^[^\n]*(?:is|are) not supported/.test(error);
}

function chartOf(template: string, values: string): Files {
  return {
    'Chart.yaml': defaultChartYaml,
    'values.yaml': values,
    'templates/_0.tpl': template,
    'templates/result.yaml': '#{{ include "oracle/templates/_0.tpl" . | b64enc }}',
  };
}

/** What `include` gives for one template, in a chart with these default values. */
export function davitResult(template: string, values = ''): Result {
  const files = Object.entries(chartOf(template, values)).map(([name, data]) => ({ name, data: Buffer.from(data) }));
  try {
    const { documents } = renderChart(chartFromFiles(files));
    return { text: fromBytes(Buffer.from(documents[0]?.text.slice(1) ?? '', 'base64')) };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

/** Helm's error for each template that fails. `helm lint` tries many charts in one process, though `fail` passes it. */
function helmErrors(templates: readonly string[], values: string): Promise<(string | undefined)[]> {
  return inTemporaryFolder(async (folder) => {
    const names = templates.map((_, index) => `c${index}`);
    await Promise.all(templates.map((text, index) => writeFiles(join(folder, `c${index}`), chartOf(text, values))));
    const { output } = await runIsolated(await toolPath('helm'), ['lint', ...names], folder);
    const reports = output.split(/^==> Linting c\d+$/m).slice(1);
    if (reports.length !== templates.length) throw new Error(`helm lint stopped early: ${output.slice(-500)}`);
    return reports.map((report) => /^\[ERROR\] templates\/?: ([^]*)/m.exec(report)?.[1]?.trim());
  });
}

async function helmResults(templates: readonly string[], values: string, expectErrors: boolean): Promise<Result[]> {
  if (templates.length === 0) return [];
  const errors = expectErrors ? await helmErrors(templates, values) : [];
  const working = templates.filter((_, index) => errors[index] === undefined);
  const { results, error } = await helmEvaluate(working, { files: { 'values.yaml': values } });
  if (error === undefined) {
    return templates.map((_, index) => {
      const failure = errors[index];
      return failure === undefined ? { text: fromBytes(results.shift() as Buffer) } : { error: failure };
    });
  }
  if (!expectErrors) return helmResults(templates, values, true);
  if (templates.length === 1) return [{ error }];
  const halves = [templates.slice(0, templates.length >> 1), templates.slice(templates.length >> 1)];
  return (await Promise.all(halves.map((half) => helmResults(half, values, true)))).flat();
}

/** The templates for which Davit and Helm do not both fail or both give the same bytes. They must not change `.Values`. */
export async function differencesFromHelm(
  templates: readonly string[],
  values: string,
): Promise<{ differences: Difference[]; rendered: number }> {
  const cases = [...new Set(templates)].map((template) => ({ template, davit: davitResult(template, values) }));
  const differences: Difference[] = [];
  for (const fails of [false, true]) {
    const group = cases.filter(({ davit }) => (davit.error !== undefined) === fails);
    const results = await helmResults(
      group.map(({ template }) => template),
      values,
      fails,
    );
    const compared = group.map((item, index) => ({ ...item, helm: results[index] as Result }));
    differences.push(...compared.filter(({ davit, helm }) => davit.text !== helm.text && !isRefusal(davit)));
  }
  return { differences, rendered: cases.filter(({ davit }) => davit.error === undefined).length };
}

import type { JsonObject } from '../../base/json.ts';
import { postRender } from '../../chart/post-render/post-render.ts';
import type { PostRender } from '../../chart/post-render/types.ts';
import { renderChart } from '../../chart/render.ts';
import type { Chart, LookupQuery, Rendered, RenderOptions } from '../../chart/types.ts';

/** One render as plain data, so that another thread can do it. */
export interface RenderJob {
  chart: Chart;
  options: Omit<RenderOptions, 'lookup'>;
  postRender: PostRender | undefined;
  /** What the cluster has said so far, by `lookupKey`. Undefined stands for not found. */
  answers: Map<string, JsonObject | undefined>;
}

/** `rendered` is absent if a lookup had no answer yet, since whatever came after it is not to be trusted. */
export interface RenderOutcome {
  rendered?: Rendered;
  asked: LookupQuery[];
}

export type Renderer = (job: RenderJob, signal: AbortSignal) => Promise<RenderOutcome>;

export function lookupKey({ apiVersion, kind, namespace, name }: LookupQuery): string {
  return JSON.stringify([apiVersion, kind, namespace, name]);
}

export function runRenderJob({ chart, options, postRender: patches, answers }: RenderJob): RenderOutcome {
  const asked = new Map<string, LookupQuery>();
  const lookup = (query: LookupQuery): JsonObject | undefined => {
    asked.set(lookupKey(query), query);
    return answers.get(lookupKey(query));
  };
  const isAnswered = (): boolean => [...asked.keys()].every((key) => answers.has(key));
  try {
    const rendered = renderChart(chart, { ...options, lookup });
    if (isAnswered())
      return { rendered: patches ? postRender(rendered, patches) : rendered, asked: [...asked.values()] };
  } catch (error) {
    if (isAnswered()) throw error;
  }
  return { asked: [...asked.values()] };
}

import { DavitError } from '../../base/error.ts';
import type { JsonObject } from '../../base/json.ts';
import { createLimiter, mapLimited } from '../../base/limit.ts';
import { withRemoteSchemas } from '../../chart/schema/remote.ts';
import type { LookupQuery, Rendered, RenderOptions } from '../../chart/types.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Discovery } from '../../kube/types.ts';
import { asJson } from '../objects/compare.ts';
import type { Run } from '../run.ts';
import type { DesiredRelease } from '../types.ts';
import { lookupKey, type RenderJob, type RenderOutcome, runRenderJob } from './job.ts';

/** Each round answers every lookup that the last one reached, so only lookups that depend on each other add rounds. */
const mostRounds = 25;
const longestStretchMs = 100;

const oneAtATime = createLimiter(1);
let stretchStart = 0;

/** Renders are synchronous. Pausing between them lets locks be renewed and replies be read. */
function renderHere(job: RenderJob): Promise<RenderOutcome> {
  return oneAtATime(async () => {
    if (performance.now() - stretchStart > longestStretchMs) {
      await new Promise((resolve) => setTimeout(resolve, 1));
      stretchStart = performance.now();
    }
    return runRenderJob(job);
  });
}

const capabilityLists = new WeakMap<Discovery, string[]>();

export function apiVersionsOf(discovery: Discovery): string[] {
  const known = capabilityLists.get(discovery);
  if (known) return known;
  const list = [...new Set([...discovery.groupVersions, ...discovery.kinds])];
  capabilityLists.set(discovery, list);
  return list;
}

export interface Render {
  rendered: Rendered;
  asked: LookupQuery[];
}

export interface RenderPass extends Pick<RenderOptions, 'revision' | 'isUpgrade' | 'now'> {
  /** Lookups that are to find nothing, whatever the cluster holds. */
  hides?: (query: LookupQuery) => boolean;
}

/** Renders one release against the cluster. Each lookup is fetched once, with the caller's rights. */
export class ClusterRender {
  readonly discovery: Discovery;
  readonly #run: Run;
  readonly #desired: DesiredRelease;
  readonly #answers = new Map<string, JsonObject | undefined>();

  constructor(run: Run, desired: DesiredRelease, discovery: Discovery) {
    this.#run = run;
    this.#desired = desired;
    this.discovery = discovery;
  }

  render(pass: RenderPass): Promise<Render> {
    const { downloadSchema } = this.#desired;
    return downloadSchema
      ? withRemoteSchemas((schemas) => this.#render(pass, schemas), downloadSchema)
      : this.#render(pass);
  }

  async #render({ hides, ...pass }: RenderPass, remoteSchemas?: RenderOptions['remoteSchemas']): Promise<Render> {
    const { chart, name, namespace, values, skipSchemaValidation, subchartNotes, postRender } = this.#desired;
    const cluster = { kubeVersion: this.discovery.kubeVersion, apiVersions: apiVersionsOf(this.discovery) };
    const options = {
      name,
      namespace,
      values,
      skipSchemaValidation,
      subchartNotes,
      remoteSchemas,
      ...cluster,
      ...pass,
    };
    const answers = hides ? new Map<string, JsonObject | undefined>() : this.#answers;
    const job = { chart, options, postRender, answers };
    for (let round = 0; round < mostRounds; round++) {
      const { rendered, asked } = await (this.#run.session.renderer ?? renderHere)(job, this.#run.signal);
      if (rendered) return { rendered: this.#desired.transform?.apply(rendered) ?? rendered, asked };
      const results = await this.answer(asked);
      if (hides)
        asked.forEach((query, index) => answers.set(lookupKey(query), hides(query) ? undefined : results[index]));
    }
    throw new DavitError(
      'lookup-limit',
      `the chart ${chart.metadata.name} still looks up new objects after ${mostRounds} renders`,
    );
  }

  answer(queries: readonly LookupQuery[]): Promise<(JsonObject | undefined)[]> {
    return mapLimited(queries, 8, async (query) => {
      const key = lookupKey(query);
      if (!this.#answers.has(key)) this.#answers.set(key, await this.#fetch(query));
      return this.#answers.get(key);
    });
  }

  async #fetch({ apiVersion, kind, namespace, name }: LookupQuery): Promise<JsonObject | undefined> {
    const { kube, session, secrets, call } = this.#run;
    const resource = this.discovery.find(apiVersion, kind);
    // Helm fails on a group version that is not served, and finds nothing of an unknown kind within one that is.
    if (!resource && !this.discovery.groupVersions.includes(apiVersion)) {
      throw new DavitError('lookup-failed', `lookup of ${kind}: the cluster does not serve ${apiVersion}`);
    }
    if (!resource || (resource.namespaced && name && !namespace)) return undefined;
    const scope = { apiVersion, kind, namespace: (resource.namespaced && namespace) || undefined };
    try {
      if (name) {
        const object = await session.read({ ...scope, name });
        secrets.addObject(object);
        return object && asJson(object);
      }
      const { items, resourceVersion } = await kube.list(scope, call);
      for (const item of items) secrets.addObject(item);
      return { apiVersion, kind: `${kind}List`, metadata: { resourceVersion }, items: items.map(asJson) };
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}

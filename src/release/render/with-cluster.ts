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
import { ownApis } from './own-apis.ts';

/** Each round answers every lookup that the last one reached, so only lookups that depend on each other add rounds. */
const mostRounds = 25;
const longestStretchMs = 100;

const oneAtATime = createLimiter(1);
let stretchStart = 0;

/**
 * Renders are synchronous. Pausing between them lets locks be renewed and replies be read. One whose lookups have been
 * answered goes first, so that the server has its release to work on while the others render.
 */
function renderHere(job: RenderJob): Promise<RenderOutcome> {
  return oneAtATime(async () => {
    if (performance.now() - stretchStart > longestStretchMs) {
      await new Promise((resolve) => setTimeout(resolve, 1));
      stretchStart = performance.now();
    }
    return runRenderJob(job);
  }, job.answers.size > 0);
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
  /** What the cluster serves, and what the chart's own CRDs add if a render has asked for it. */
  apiVersions: string[];
  readonly #run: Run;
  readonly #desired: DesiredRelease;
  readonly #answers = new Map<string, JsonObject | undefined>();

  constructor(run: Run, desired: DesiredRelease, discovery: Discovery) {
    this.#run = run;
    this.#desired = desired;
    this.discovery = discovery;
    this.apiVersions = apiVersionsOf(discovery);
  }

  /** Helm installs `crds/` before it renders. Here nothing is written yet, so a chart that asks is told what will be. */
  async render(pass: RenderPass): Promise<Render> {
    try {
      const render = await this.#renderWithSchemas(pass);
      const { crds, capabilityReads: reads } = render.rendered;
      if (crds.length === 0) return render;
      const missed = reads.apiVersions === 'all' ? [''] : reads.apiVersions.filter((name) => !this.#serves(name));
      const groups = missed.map((name) => name.replace(/\/.*/, ''));
      if (!this.#addOwnApis((text) => groups.some((group) => text.includes(group)))) return render;
    } catch (error) {
      if (this.#run.signal.aborted || !this.#addOwnApis(() => true)) throw error;
    }
    return this.render(pass);
  }

  #serves(name: string): boolean {
    return this.apiVersions.includes(name);
  }

  #addOwnApis(mayMatter: (text: string) => boolean): boolean {
    const added = new Set(ownApis(this.#desired, mayMatter).filter((name) => !this.#serves(name)));
    this.apiVersions = [...this.apiVersions, ...added];
    return added.size > 0;
  }

  #renderWithSchemas(pass: RenderPass): Promise<Render> {
    const { downloadSchema } = this.#desired;
    return downloadSchema
      ? withRemoteSchemas((schemas) => this.#render(pass, schemas), downloadSchema)
      : this.#render(pass);
  }

  async #render({ hides, ...pass }: RenderPass, remoteSchemas?: RenderOptions['remoteSchemas']): Promise<Render> {
    const { chart, name, namespace, values, skipSchemaValidation, subchartNotes, postRender } = this.#desired;
    const cluster = { kubeVersion: this.discovery.kubeVersion, apiVersions: this.apiVersions };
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
      // What follows an unanswered lookup is a guess, which may ask for what the chart never would.
      const open = asked.filter((query) => !answers.has(lookupKey(query)));
      await mapLimited(open, 8, async (query) => {
        try {
          answers.set(lookupKey(query), hides?.(query) ? undefined : await this.answer(query));
        } catch (error) {
          if (query === open[0]) throw error;
        }
      });
    }
    throw new DavitError(
      'lookup-limit',
      `the chart ${chart.metadata.name} still looks up new objects after ${mostRounds} renders`,
    );
  }

  async answer(query: LookupQuery): Promise<JsonObject | undefined> {
    const key = lookupKey(query);
    if (!this.#answers.has(key)) this.#answers.set(key, await this.#fetch(query));
    return this.#answers.get(key);
  }

  async #fetch({ apiVersion, kind, namespace, name }: LookupQuery): Promise<JsonObject | undefined> {
    const { kube, session, secrets, call } = this.#run;
    const resource = this.discovery.find(apiVersion, kind);
    // Helm fails on a group version that is not served, and finds nothing of an unknown kind within one that is.
    if (!resource && !this.#serves(apiVersion)) {
      throw new DavitError('lookup-failed', `lookup of ${kind}: the cluster does not serve ${apiVersion}`);
    }
    if (!resource || (resource.namespaced && name && !namespace)) return undefined;
    const scope = { apiVersion, kind, namespace: (resource.namespaced && namespace) || undefined };
    this.#desired.checkLookup?.(scope);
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

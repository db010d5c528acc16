import { randomUUID } from 'node:crypto';
import { DavitError } from '../../base/error.ts';
import { type Json, stringifyJson } from '../../base/json.ts';
import { mapLimited } from '../../base/limit.ts';
import type { ProgressEvent } from '../../graph/converge.ts';
import type { SecretValues } from '../../release/secret-values.ts';
import { Session } from '../../release/session.ts';
import { releaseKey } from '../../release/types.ts';
import type { Action, LiveEvent, Operation, Plan, Problem } from '../api.ts';
import { idOf } from '../overview/release-rows.ts';
import type { Sources } from '../overview/sources.ts';
import { errorOf, FormError, problemOf } from '../problems.ts';
import { shownPlan } from '../release/plans.ts';
import { prepare } from './choose.ts';
import { type Prepared, type Scope, titleOf } from './prepared.ts';

const plansKept = 50;
const operationsKept = 50;
const progressKept = 200;
const tellEveryMs = 100;

type Tools = Omit<Scope, 'session' | 'masks'>;

function maskOf({ masks }: Scope): Pick<SecretValues, 'mask' | 'maskJson'> {
  return {
    mask: (text) => masks.reduce((masked, secrets) => secrets.mask(masked), text),
    maskJson: (value) => masks.reduce((masked: Json, secrets) => secrets.maskJson(masked), value),
  };
}

function maskedProblem(scope: Scope, error: unknown): Problem {
  const { mask } = maskOf(scope);
  const problem = problemOf(error);
  return { ...problem, message: mask(problem.message), hint: problem.hint && mask(problem.hint) };
}

/** Values are left out, since a chart may generate some anew at each render. */
function outlineOf({ standing, releases }: Prepared): string {
  const outlines = releases.map(({ action, revision, chart, objects, hooks, ...release }) => {
    const changes = objects.map(({ ref, action, fields = [] }) =>
      stringifyJson([ref, action, fields.map(({ path }) => path)]),
    );
    return stringifyJson([releaseKey(release), action, revision, chart ?? null, changes.sort(), hooks]);
  });
  return stringifyJson([standing, outlines.sort()]);
}

function outdated(why: string): DavitError {
  return new DavitError('plan-outdated', `${why}, so nothing was done`, { hint: 'Look at a new plan.' });
}

/** Plans actions, and runs them. A run belongs to this process, and not to the request that began it. */
export class Operations {
  readonly #tools: Tools;
  readonly #sources: Sources;
  readonly #tell: (event: LiveEvent) => void;
  readonly #plans = new Map<string, { action: Action; outline: string }>();
  readonly #operations: Operation[] = [];
  readonly #running = new Map<string, Promise<void>>();

  constructor(tools: Tools, sources: Sources, tell: (event: LiveEvent) => void) {
    this.#tools = tools;
    this.#sources = sources;
    this.#tell = tell;
  }

  get all(): Operation[] {
    return this.#operations;
  }

  async finished(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running.values());
  }

  async plan(action: Action): Promise<Plan> {
    const scope = this.#newScope();
    const prepared = await this.#prepare(scope, action);
    scope.session.close();
    const id = randomUUID();
    this.#plans.set(id, { action, outline: outlineOf(prepared) });
    for (const oldest of [...this.#plans.keys()].slice(0, -plansKept)) this.#plans.delete(oldest);
    const { title, target, effects, releases } = prepared;
    const secrets = maskOf(scope);
    const deletes = releases.some(({ objects }) =>
      objects.some((one) => one.action === 'delete' || one.action === 'recreate'),
    );
    const isDestructive = deletes || ['uninstall', 'disable', 'cancel'].includes(action.action);
    return {
      id,
      title,
      target,
      isDestructive,
      effects: effects.map(secrets.mask),
      releases: releases.map((one) => shownPlan(one, secrets)),
    };
  }

  /** Plans once more, and goes ahead only if that comes to the same. */
  async start(id: string): Promise<Operation> {
    const planned = this.#plans.get(id);
    if (!planned) throw outdated('this plan has been used already, or has expired');
    this.#plans.delete(id);
    const scope = this.#newScope();
    const prepared = await this.#prepare(scope, planned.action);
    const { title, target } = prepared;
    const key = idOf(target);
    // Waiting for a controller holds nothing, and a suspension or a cancellation is how a user would end a run.
    const isBusy = this.#running.has(key) && !['suspend', 'resume', 'cancel'].includes(planned.action.action);
    if (isBusy || outlineOf(prepared) !== planned.outline) {
      scope.session.close();
      throw isBusy
        ? new DavitError('busy', `another action on ${titleOf(target)} is still running`)
        : outdated(`${titleOf(target)} has changed since the plan was made`);
    }
    const started = new Date().toISOString();
    const operation: Operation = {
      id,
      title,
      action: planned.action.action,
      target,
      state: 'running',
      started,
      progress: [],
    };
    this.#operations.push(operation);
    const oldest = this.#operations.findIndex(({ state }) => state !== 'running');
    if (this.#operations.length > operationsKept && oldest >= 0) this.#operations.splice(oldest, 1);
    const slot = this.#running.has(key) ? id : key;
    this.#running.set(
      slot,
      this.#run(scope, prepared, operation).finally(() => this.#running.delete(slot)),
    );
    return operation;
  }

  #newScope(): Scope {
    return { ...this.#tools, session: new Session(this.#tools.kube), masks: [] };
  }

  /** Closes the scope if it fails. */
  async #prepare(scope: Scope, action: Action): Promise<Prepared> {
    try {
      const prepared = await prepare(scope, this.#sources, action);
      const showsValues = prepared.releases.filter(
        ({ action, revision, objects }) =>
          action !== 'install' && revision > 0 && objects.some(({ fields, object }) => fields ?? object),
      );
      // An action on one release has opened it already.
      await mapLimited(
        prepared.target.kind === 'HelmRelease' ? [] : showsValues,
        4,
        async ({ name, namespace, storageNamespace }) => {
          scope.masks.push(
            (await scope.reader.open({ name, namespace: storageNamespace ?? namespace }, scope.signal)).secrets,
          );
        },
      );
      return prepared;
    } catch (error) {
      scope.session.close();
      throw error instanceof FormError ? error : errorOf(maskedProblem(scope, error));
    }
  }

  async #run(scope: Scope, prepared: Prepared, operation: Operation): Promise<void> {
    const { mask } = maskOf(scope);
    let timer: NodeJS.Timeout | undefined;
    const tell = (): void => {
      clearTimeout(timer);
      timer = undefined;
      this.#tell({ type: 'operation', operation });
    };
    const onProgress = ({ release, phase, message }: ProgressEvent): void => {
      operation.progress.push({
        time: new Date().toISOString(),
        release: releaseKey(release),
        phase,
        message: mask(message),
      });
      operation.progress.splice(0, operation.progress.length - progressKept);
      timer ??= setTimeout(tell, tellEveryMs);
    };
    tell();
    try {
      operation.outcome = (await prepared.run({ signal: scope.signal, onProgress })).map(mask);
      operation.state = 'succeeded';
    } catch (error) {
      operation.problem = maskedProblem(scope, error);
      operation.state = 'failed';
    }
    scope.session.close();
    operation.ended = new Date().toISOString();
    tell();
  }
}

import { DavitError } from '../../base/error.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { checkReleaseName } from '../../chart/release-name.ts';
import type { Chart } from '../../chart/types.ts';
import { convergeGraph, failureOf, type ReleaseNode, removeGraph } from '../../graph/converge.ts';
import { objectKey, refOf } from '../../kube/refs.ts';
import type { KubeObject } from '../../kube/types.ts';
import { secretsOf } from '../../release/inspect/masking.ts';
import { readStanding, type Standing } from '../../release/rollout/standing.ts';
import { Run } from '../../release/run.ts';
import type { Session } from '../../release/session.ts';
import { type DesiredRelease, type ReleaseRef, type ReleaseResult, releaseKey } from '../../release/types.ts';
import { type Expansion, type ExpansionOptions, failureIn, plainGraph, type Report } from '../expansion.ts';
import type { References } from '../references.ts';
import { annotationNames, hasSdkFinalizer, type Wishes, wishesOf } from './annotations.ts';
import { markerFor } from './marks.ts';
import { differsFromSdk, valuesOf } from './overrides.ts';
import { deployedNameOf, disownKept, disownRefs, disownUnlisted, legacyNameOf, markUnrecorded } from './takeover.ts';
import type { Watch } from './watches-file.ts';

/** A watch whose chart has been found. */
export interface Operator extends Watch {
  chartName: string;
  loadChart(signal: AbortSignal | undefined): Promise<Chart>;
  /** Where the releases of a cluster-scoped kind go. */
  homeNamespace: string;
}

/** How the last operation went, in Operator SDK's words. It is the `status` of this kind's reports. */
export type Verdict = {
  generation: number;
  deployed?: { reason: 'InstallSuccessful' | 'UpgradeSuccessful' | 'UninstallSuccessful'; message: string };
  failed?: { reason: 'InstallError' | 'UpgradeError' | 'UninstallError' | 'ReconcileError'; message: string };
};

/** Operator SDK renders a chart to compare it, so to its users these come before any upgrade. */
const renderFailures = /^(template-.*|schema-violation|invalid-yaml|invalid-values|chart-limit)$/;

/** The release layer's advice names fields of a Release, which here would be values. */
const hints: Record<string, string> = {
  'immutable-field': `Keep the old value, or let it be deleted and made again: annotate this resource with ${annotationNames.recreate}=Kind/name.`,
  'owned-elsewhere': 'Rename one of the two.',
};

/** One object of a watched kind, as the release that it stands for. */
export class WatchedResource {
  readonly #resource: KubeObject;
  readonly #operator: Operator;
  readonly #wishes: Wishes;
  readonly #generation: number;
  /** Its name may turn out to be the one of 2019. */
  readonly #release: ReleaseRef;

  constructor(resource: KubeObject, operator: Operator) {
    const { name, namespace = operator.homeNamespace } = resource.metadata;
    const legacyName = legacyNameOf(resource);
    this.#resource = resource;
    this.#operator = operator;
    this.#wishes = wishesOf(resource);
    this.#generation = resource.metadata.generation ?? 0;
    this.#release = { name: legacyName && legacyName === deployedNameOf(resource) ? legacyName : name, namespace };
  }

  expand(references: References): Expansion {
    try {
      checkReleaseName(this.#release.name);
    } catch (error) {
      // There can be no release of this name, and even looking for one would fail.
      const failure = { ...failureOf(error), code: 'invalid-resource' };
      return { ...plainGraph([]), apply: async () => this.#failed({ releases: [], failure }, 'ReconcileError') };
    }
    const node = this.#node(references);
    return {
      ...plainGraph([node]),
      apply: (session, options) => this.#apply(session, node, options, references.lostRecords),
      remove: (session, options) => this.#remove(session, node, options),
    };
  }

  #node({ signal, willInspect, isNamespaceTerminating }: References): ReleaseNode {
    const [resource, operator, wishes] = [this.#resource, this.#operator, this.#wishes];
    const resolve = async (): Promise<DesiredRelease> => {
      const chart = await operator.loadChart(signal);
      const reading = { defaults: chart.values, asSdk: wishes.sdkOverrides };
      return { ...this.#release, chart, values: valuesOf(resource.spec as JsonObject, operator.overrides, reading) };
    };
    return {
      id: releaseKey(this.#release),
      dependsOn: [],
      release: this.#release,
      isSuspended: false,
      options: {
        manager: { ...refOf(resource), namespace: resource.metadata.namespace ?? '', via: 'controller' },
        decorate: markerFor(resource, operator.chartName),
        exemptFields: operator.exemptFields,
        recreate: wishes.recreate,
        deleteData: wishes.deleteData,
        rollbackOnFailure: true,
        whenCurrent: willInspect ? 'leave' : 'repair',
        skipHooks: isNamespaceTerminating,
      },
      prefetch: () => operator.loadChart(signal),
      resolve,
    };
  }

  #isManager({ head }: Standing): boolean {
    const manager = head?.state.manager;
    return manager !== undefined && objectKey(manager) === objectKey(refOf(this.#resource));
  }

  /** A release of the same name and another chart is someone else's. */
  #clashIn(standing: Standing): DavitError | undefined {
    const chart = standing.inPlay.at(-1)?.record.chart.metadata.name;
    if (chart === undefined || chart === this.#operator.chartName || this.#isManager(standing)) return undefined;
    return new DavitError(
      'name-taken',
      `the release ${releaseKey(this.#release)} exists, and is of the chart ${chart}`,
      {
        hint: `Give this ${this.#resource.kind} another name, or uninstall that release.`,
      },
    );
  }

  /** Finds the release, and makes safe whatever an earlier operator has left to garbage collection. */
  async #takeOver(session: Session, signal: AbortSignal | undefined): Promise<Standing> {
    const resource = this.#resource;
    const legacyName = legacyNameOf(resource);
    if (legacyName && deployedNameOf(resource) === undefined) {
      const { revisions } = await session.records.history({ ...this.#release, name: legacyName });
      if (revisions.length > 0) this.#release.name = legacyName;
    }
    return Run.perform(session, this.#release, { signal }, async (run) => {
      const standing = await readStanding(run, 'peek');
      const isInherited = !this.#isManager(standing) && (standing.head !== undefined || hasSdkFinalizer(resource));
      if (isInherited && !standing.head) await markUnrecorded(run, resource);
      if (isInherited) await disownUnlisted(run, resource);
      if ((isInherited || resource.metadata.deletionTimestamp) && !this.#clashIn(standing))
        await disownKept(run, resource, standing);
      return standing;
    });
  }

  /** Another reading of the overrides would change the workloads of a release in the moment of its adoption. */
  async #keepSdkOverrides(session: Session, signal: AbortSignal | undefined): Promise<void> {
    const resource = this.#resource;
    if (this.#wishes.sdkOverrides || !this.#operator.overrides.some(differsFromSdk)) return;
    const metadata = { uid: resource.metadata.uid, annotations: { [annotationNames.sdkOverrides]: 'true' } };
    await session.kube.patch(refOf(resource), 'merge', { metadata }, { signal, fieldManager: 'davit' });
    this.#wishes.sdkOverrides = true;
  }

  /** Everything that comes before a deploy. Throws if there can be none. */
  async #admit(session: Session, signal: AbortSignal | undefined): Promise<Standing> {
    const standing = await this.#takeOver(session, signal);
    const fault = this.#clashIn(standing) ?? this.#wishes.fault;
    if (fault) throw fault;
    if (!isObject(this.#resource.spec))
      throw new DavitError('invalid-resource', 'it has no spec', {
        hint: "Write `spec: {}` for the chart's defaults.",
      });
    if (hasSdkFinalizer(this.#resource) && !standing.revisions.some(({ state }) => state.manager))
      await this.#keepSdkOverrides(session, signal);
    return standing;
  }

  async #apply(
    session: Session,
    node: ReleaseNode,
    options: ExpansionOptions,
    lostRecords: ReadonlySet<string> | undefined,
  ): Promise<Report<ReleaseResult>> {
    let standing: Standing;
    try {
      standing = await this.#admit(session, options.signal);
    } catch (error) {
      return this.#failed({ releases: [], failure: failureOf(error) }, 'ReconcileError');
    }
    const { name } = this.#release;
    const isUnrecorded = !standing.good && hasSdkFinalizer(this.#resource) && deployedNameOf(this.#resource) === name;
    const isRunning = isUnrecorded || lostRecords?.has(releaseKey(this.#release));
    const settings = isRunning ? { rebuildsRecord: true, skipHooks: true } : {};
    let hasRendered = false;
    const releases = await convergeGraph(session, [{ ...node, options: { ...node.options, ...settings } }], {
      ...options,
      onProgress: (event) => {
        hasRendered ||= event.phase === 'checking';
        options.onProgress?.(event);
      },
    });
    const [outcome] = releases;
    if (outcome?.status === 'succeeded')
      return { releases, status: await this.#settle(session, outcome.result, options) };
    const failure = failureIn({ releases });
    if (failure) failure.hint = hints[failure.code] ?? failure.hint;
    const isUpgrade = hasRendered && !renderFailures.test(failure?.code ?? '');
    if (hasRendered && !standing.good) return this.#failed({ releases }, 'InstallError');
    return this.#failed({ releases }, isUpgrade ? 'UpgradeError' : 'ReconcileError');
  }

  /** What follows a deploy that has succeeded. */
  #settle(session: Session, result: ReleaseResult, { signal, onEvent }: ExpansionOptions): Promise<Verdict> {
    if (result.action === 'install' || result.action === 'upgrade') {
      for (const { path, isVoid } of this.#operator.overrides) {
        const message = `the operator's watches file overrides the value ${path}`;
        if (!isVoid || this.#wishes.sdkOverrides)
          onEvent?.({ type: 'Warning', reason: 'OverrideValuesInUse', message });
      }
    }
    return Run.perform(session, this.#release, { signal }, async (run) => {
      const kept = result.objects.flatMap(({ change, ref }) => (change === 'kept' ? ref : []));
      await disownRefs(run, this.#resource, kept);
      const revision = await session.records.load({ ...this.#release, version: result.revision }, run.call);
      const { notes, description = '' } = revision.record.info;
      const reason = description.startsWith('Install') ? 'InstallSuccessful' : 'UpgradeSuccessful';
      const message = notes ? (await secretsOf([revision], session.kube)).mask(notes) : '';
      return { generation: this.#generation, deployed: { reason, message } };
    });
  }

  async #remove(session: Session, node: ReleaseNode, options: ExpansionOptions): Promise<Report<ReleaseResult>> {
    let report: Report<ReleaseResult> = { releases: [] };
    try {
      if (this.#clashIn(await this.#takeOver(session, options.signal))) return report;
      const waiting = { ...node, options: { ...node.options, wait: this.#wishes.uninstallWait } };
      report = { releases: await removeGraph(session, [waiting], options) };
    } catch (error) {
      report.failure = failureOf(error);
    }
    if (failureIn(report)) return this.#failed(report, 'UninstallError');
    const deployed = { reason: 'UninstallSuccessful', message: '' } as const;
    return { ...report, status: { generation: this.#generation, deployed } satisfies Verdict };
  }

  #failed(report: Report<ReleaseResult>, reason: NonNullable<Verdict['failed']>['reason']): Report<ReleaseResult> {
    const { message = 'it was interrupted', hint } = failureIn(report) ?? {};
    const failed = { reason, message: hint ? `${message}\n${hint}` : message };
    return { ...report, status: { generation: this.#generation, failed } satisfies Verdict };
  }
}

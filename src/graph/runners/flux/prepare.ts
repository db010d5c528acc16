import { randomBytes } from 'node:crypto';
import { DavitError } from '../../../base/error.ts';
import { textAt, valueAt } from '../../../base/json.ts';
import { writeYaml } from '../../../go/yaml/write.ts';
import { ApiError } from '../../../kube/errors.ts';
import { describeRef, refOf } from '../../../kube/refs.ts';
import type { KubeObject } from '../../../kube/types.ts';
import type { DeployOptions } from '../../../release/deploy.ts';
import { fieldDifferences } from '../../../release/objects/compare.ts';
import { storedTargets, type Target } from '../../../release/objects/targets.ts';
import { ClusterRender } from '../../../release/render/with-cluster.ts';
import { checkManager } from '../../../release/rollout/manager.ts';
import { readStanding } from '../../../release/rollout/standing.ts';
import type { Run } from '../../../release/run.ts';
import { withoutValues } from '../../../release/secret-values.ts';
import type { DesiredRelease } from '../../../release/types.ts';
import { fingerprint, lacksNamespace } from '../placement.ts';
import type { FluxRunner } from '../types.ts';
import { fieldsBehind, helmReleaseSpec, valuesKey } from './helm-release.ts';
import {
  checkWriter,
  formatManager,
  managerAnnotation,
  notServed,
  partOfLabel,
  readWritten,
  specAnnotation,
  type Written,
} from './observe.ts';
import { sourceFor, sourceGroup } from './source.ts';
import { refuseUnmarkedData } from './unmarked-data.ts';

export const applyOptions = { fieldManager: 'davit', force: true };

/** One object as it is wanted. `after` is what the server would make of it. */
export interface Write {
  object: KubeObject;
  live: KubeObject | undefined;
  after: KubeObject;
}

export interface Handover {
  /** The HelmRelease is last, so that what it names is there before it. */
  writes: Write[];
  source: KubeObject;
  helmRelease: Write;
  /** Sources and Secrets of earlier specs. */
  leftovers: KubeObject[];
}

export function changes({ live, after }: Write): boolean {
  return !live || fieldDifferences(live, after).length > 0;
}

export function refuseOverrides({ deleteData, recreate }: DeployOptions): void {
  const flag = deleteData ? '--delete-data' : recreate?.length ? '--recreate' : undefined;
  if (flag)
    throw new DavitError('unsupported', `${flag} cannot go with \`runner: flux\`, since Flux has nothing like it`);
}

/** Rendering finds a fault of the chart or the values before Flux does, and tells what holds data. */
async function renderTargets(run: Run, desired: DesiredRelease, { discovery }: Written): Promise<Target[]> {
  const render = new ClusterRender(run, desired, discovery).render({ revision: 1, isUpgrade: false });
  const { rendered } = await render.catch((error: unknown) => {
    throw withoutValues(error, desired);
  });
  return storedTargets(run, discovery, rendered.manifest);
}

async function credentialKeys(run: Run, { chart: { secretRef }, namespace }: FluxRunner): Promise<string[]> {
  if (!secretRef) return [];
  const ref = { apiVersion: 'v1', kind: 'Secret', namespace, name: secretRef.name };
  const secret = await run.session.read(ref);
  if (!secret)
    throw new DavitError('reference-not-found', `the ${describeRef(ref)} is not in the cluster for Flux to read`);
  return Object.keys(valueAt(secret, 'data') ?? {});
}

/** Other values get another name, so that the HelmRelease has a new generation. A hash could be checked against guesses. */
function valuesSecret({ values }: DesiredRelease, { ref, parts }: Written): KubeObject | undefined {
  if (Object.keys(values).length === 0) return undefined;
  const content = Buffer.from(writeYaml(values)).toString('base64');
  const same = parts.find((part) => !part.metadata.deletionTimestamp && textAt(part, 'data', valuesKey) === content);
  const name = same?.metadata.name ?? `${ref.name}-values-${randomBytes(4).toString('hex')}`;
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name }, immutable: true, data: { [valuesKey]: content } };
}

function undeclaredField(error: unknown): string | undefined {
  return error instanceof ApiError ? /\.(\w+): field not declared in schema/.exec(error.serverMessage)?.[1] : undefined;
}

/** Flux would uninstall the running release. */
function checkSamePlace(live: KubeObject, wanted: KubeObject): void {
  const place = ({ spec, metadata }: KubeObject): string => {
    const target = textAt(spec, 'targetNamespace');
    const name = textAt(spec, 'releaseName') ?? (target ? `${target}-${metadata.name}` : metadata.name);
    return `${target ?? metadata.namespace}/${name}, with records in ${textAt(spec, 'storageNamespace') ?? metadata.namespace}`;
  };
  if (place(live) === place(wanted)) return;
  const message = `the ${describeRef(refOf(live))} is for ${place(live)}; Flux would uninstall that to make ${place(wanted)}`;
  throw new DavitError('unsupported', message, {
    hint: 'Set releaseName, targetNamespace and storageNamespace to match.',
  });
}

/** Works out what Flux has to be given, and dry-runs it. It makes no write. */
export async function prepareHandover(
  run: Run,
  desired: DesiredRelease,
  options: DeployOptions,
  runner: FluxRunner,
): Promise<Handover> {
  refuseOverrides(options);
  run.secrets.addValues(desired.values, desired.secretPaths);
  const [written, standing, keys, isHomeless] = await Promise.all([
    readWritten(run, runner),
    readStanding(run, 'peek'),
    credentialKeys(run, runner),
    lacksNamespace(run, runner.namespace),
  ]);
  if (!written) throw notServed('HelmRelease');
  const { ref, discovery, parts, helmRelease: live } = written;
  const manager = await checkWriter(run, live);
  if (!live) await checkManager(run, standing);
  const targets = await renderTargets(run, desired, written);

  const { kind, spec, pick, content } = sourceFor(runner, desired.chart, keys);
  const apiVersion = discovery.findPreferred(sourceGroup, kind)?.apiVersion;
  if (!apiVersion) throw notServed(kind);
  const placed = (object: KubeObject): KubeObject => ({
    ...object,
    metadata: { ...object.metadata, namespace: ref.namespace, labels: { [partOfLabel]: ref.name } },
  });
  const source = placed({ apiVersion, kind, metadata: { name: `${ref.name}-${fingerprint([spec, content])}` }, spec });
  const secret = valuesSecret(desired, written);
  const dryRun = async (object: KubeObject): Promise<KubeObject> =>
    isHomeless ? object : (await run.kube.apply(object, { ...applyOptions, ...run.call, dryRun: true })).object;
  const writeOf = async (object: KubeObject): Promise<Write> => ({
    object,
    live: parts.find((part) => part.kind === object.kind && part.metadata.name === object.metadata.name),
    after: await dryRun(object),
  });
  const partWrites = await Promise.all([source, ...(secret ? [placed(secret)] : [])].map(writeOf));

  const earlierName = standing.isInstalled ? standing.head?.record.chart.metadata.name : undefined;
  const renamesChart =
    (earlierName ?? desired.chart.metadata.name) !== desired.chart.metadata.name ||
    textAt(live, 'spec', 'upgrade', 'chartNameChangeStrategy') === 'InPlaceUpdate';
  const request = { desired, options, runner, source, pick, targets, renamesChart, timeoutMs: run.timeoutMs };
  const helmReleaseWrite = async (knowsOwnership: boolean): Promise<Write> => {
    const object = placed({
      apiVersion: ref.apiVersion,
      kind: ref.kind,
      metadata: { name: ref.name },
      spec: helmReleaseSpec({ ...request, valuesSecret: secret?.metadata.name, knowsOwnership }),
    });
    if (live) checkSamePlace(live, object);
    try {
      const after = await dryRun(object);
      const annotations = {
        ...(manager && { [managerAnnotation]: formatManager(manager) }),
        [specAnnotation]: fingerprint(after.spec),
      };
      const annotated = (base: KubeObject): KubeObject => ({
        ...base,
        metadata: { ...base.metadata, annotations: { ...base.metadata.annotations, ...annotations } },
      });
      return { object: annotated(object), live, after: annotated(after) };
    } catch (error) {
      const field = undeclaredField(error);
      if (!field) throw error;
      if (field === 'disableTakeOwnership' && knowsOwnership) return helmReleaseWrite(false);
      const message = `this cluster's Flux cannot do ${fieldsBehind[field] ?? field}: its HelmRelease has no field ${field}`;
      throw new DavitError('unsupported', message, { hint: 'Upgrade Flux, or use another runner.' });
    }
  };
  const helmRelease = await helmReleaseWrite(true);
  if (standing.isInstalled && changes(helmRelease)) await refuseUnmarkedData(run, standing, targets);
  const leftovers = parts.filter((part) => !partWrites.some((write) => write.live === part));
  return { writes: [...partWrites, helmRelease], source, helmRelease, leftovers };
}

import { textAt } from '../../base/json.ts';
import { resolveChart } from '../../chart/dependencies.ts';
import { compareKinds, joinManifest, parseManifest } from '../../chart/manifest.ts';
import type { Hook, ManifestDocument, Rendered } from '../../chart/types.ts';
import { compareBytes } from '../../go/bytes.ts';
import { hasSameInputs } from '../../release/deploy.ts';
import type { ReleaseRecord, StoredHook } from '../../release/records/record.ts';
import { answersOf, digestOf, inputsOf } from '../../release/render/digest.ts';
import { renderAsStored } from '../../release/render/as-stored.ts';
import { findRegenerated, keepLiveValues } from '../../release/render/generated.ts';
import { ClusterRender } from '../../release/render/with-cluster.ts';
import { contend, readStanding, type Standing } from '../../release/rollout/standing.ts';
import type { Run } from '../../release/run.ts';
import type { Session } from '../../release/session.ts';
import { type DesiredRelease, releaseKey } from '../../release/types.ts';
import { headOf } from '../locked-secret.ts';
import type { Member } from './members.ts';
import { digestOfRender, divide, type Part, renderLabel, subchartOf, subchartReleaseName } from './split.ts';

/** The parts' records as one, if they all came from one render of these very inputs. */
async function joinedRecord(
  run: Run,
  member: Member,
  desired: DesiredRelease,
  { head }: Standing,
): Promise<ReleaseRecord | undefined> {
  if (!head?.labels[renderLabel]) return undefined;
  const { records } = run.session;
  const recordOf = async ({ name: subchart }: { name: string }): Promise<ReleaseRecord[]> => {
    const name = subchartReleaseName(member.fields, desired.name, subchart);
    const newest = await headOf(run.session, { name, namespace: desired.namespace });
    return newest ? [(await records.load(newest, run.call)).record] : [];
  };
  const parts = await Promise.all(resolveChart(desired.chart, desired.values).root.subcharts.map(recordOf));
  const all = [...parts.flat(), head.record];
  // The order of a single render, by which its objects are matched with those of another.
  const byPath = (a: { path: string }, b: { path: string }): number => compareBytes(a.path, b.path);
  const kindOf = ({ object }: ManifestDocument): string => textAt(object, 'kind') ?? '';
  const documents = all
    .flatMap((record) => parseManifest(record.manifest ?? ''))
    .sort((a, b) => compareKinds(kindOf(a), kindOf(b)) || byPath(a, b));
  const hooks = all
    .flatMap((record) => record.hooks ?? [])
    .sort((a, b) => compareKinds(a.kind, b.kind) || byPath(a, b));
  const isOneRender = head.labels[renderLabel] === digestOfRender(desired, { documents, hooks });
  return isOneRender ? { ...head.record, manifest: joinManifest(documents), hooks } : undefined;
}

/** The parent's record, if it is of these inputs and from before the split. */
function unsplitRecord(desired: DesiredRelease, { good }: Standing): ReleaseRecord | undefined {
  if (!good) return undefined;
  const { digest } = good.state;
  if (digest ? digest.inputs !== inputsOf(desired) : !hasSameInputs(good.record, desired)) return undefined;
  return parseManifest(good.record.manifest ?? '').some(({ path }) => subchartOf(path)) ? good.record : undefined;
}

function hookOf({ name, kind, path, manifest, events = [], weight = 0, ...policies }: StoredHook): Hook {
  const { delete_policies: deletePolicies = [], output_log_policies: outputLogPolicies = [] } = policies;
  return { name, kind, path, manifest, events, weight, deletePolicies, outputLogPolicies };
}

function withStoredContent(rendered: Rendered, { manifest = '', hooks = [], info }: ReleaseRecord): Rendered {
  return {
    ...rendered,
    manifest,
    documents: parseManifest(manifest),
    hooks: hooks.map(hookOf),
    notes: info.notes ?? '',
  };
}

/**
 * The render that a split member's releases are to hold. It is the stored one for as long as the chart gives the same,
 * generated values aside. Otherwise every part gets its share of one new render, so that they agree.
 */
async function renderWhole(run: Run, member: Member, desired: DesiredRelease): Promise<Rendered> {
  run.secrets.addValues(desired.values, desired.secretPaths);
  const [standing, discovery] = await Promise.all([readStanding(run, 'peek'), run.kube.discover(run.call)]);
  const renders = new ClusterRender(run, desired, discovery);
  const stored = unsplitRecord(desired, standing) ?? (await joinedRecord(run, member, desired, standing));
  const agreed = stored && (await renderAsStored(renders, stored));
  if (stored && agreed) return withStoredContent(agreed.rendered, stored);
  const { good, head, revisions } = standing;
  const pass = { revision: (revisions.at(-1)?.version ?? 0) + 1, isUpgrade: good !== undefined };
  const render = await renders.render(pass);
  const { rendered } = render;
  const known = head?.state.digest;
  // Two renders can miss what a chart draws by chance. If the cluster tells it nothing new either, nothing has changed.
  if (stored && known && known.answers === (await answersOf(renders, desired, known))) {
    if ((await digestOf(renders, desired, render)).lookups.length === 0) return withStoredContent(rendered, stored);
  }
  if (good && !hasSameInputs(good.record, desired)) return rendered;
  // This is no upgrade, so a part that is already running may have locked its data with an earlier render's password.
  const kept = (await findRegenerated(run, renders, rendered, pass)).filter(({ guardsData }) => guardsData);
  return kept.length > 0 ? keepLiveValues(rendered, kept, desired.namespace) : rendered;
}

/** The releases that a member comes to, in their order. It makes no write. */
export async function partsOf(
  session: Session,
  member: Member,
  desired: DesiredRelease,
  signal: AbortSignal | undefined,
): Promise<Part[]> {
  if (member.fields.subcharts.length === 0) return [{ id: releaseKey(desired), dependsOn: [], desired }];
  return contend(session, desired, { signal }, async (run) =>
    divide(member.fields, desired, await renderWhole(run, member, desired)),
  );
}

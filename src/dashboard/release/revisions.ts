import { structuredPatch } from 'diff';
import { DavitError } from '../../base/error.ts';
import { type Json, type JsonObject, textAt } from '../../base/json.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import type { HistoryEntry } from '../../release/inspect/revisions.ts';
import { blankSecrets, isStockDescription, maskRecord, objectsIn } from '../../release/inspect/masking.ts';
import { computedValues } from '../../release/inspect/values.ts';
import { isEqual } from '../../release/objects/compare.ts';
import type { LoadedRevision, ReleaseRecord } from '../../release/records/record.ts';
import type { SecretValues } from '../../release/secret-values.ts';
import { releaseKey } from '../../release/types.ts';
import type { DiffSection, ReleaseDetail, RevisionDetail, RevisionDiff, RevisionSummary } from '../api.ts';
import { targetOf } from '../overview/release-rows.ts';
import { blankSecretKeys } from './credentials.ts';
import type { OpenRelease } from './reader.ts';

/** Finding the shortest diff of two long texts that share little takes minutes. */
const longestEdit = 2000;

function summaryOf(entry: HistoryEntry, secrets: SecretValues): RevisionSummary {
  const { version: revision, status, record } = entry;
  if (!record) return { revision, status, description: entry.problem };
  const { name, version, appVersion } = record.chart.metadata;
  const { description = '', last_deployed: updated } = record.info;
  const shown = isStockDescription(description) ? description : secrets.mask(description);
  return { revision, status, updated: updated || undefined, chart: { name, version, appVersion }, description: shown };
}

export function releaseDetail({ history, secrets }: OpenRelease): ReleaseDetail {
  const {
    name,
    namespace,
    state: { manager },
  } = history.at(-1) as HistoryEntry;
  return {
    name,
    namespace,
    history: history.map((entry) => summaryOf(entry, secrets)).reverse(),
    manager: manager && { ...targetOf(manager.kind, manager), via: manager.via },
  };
}

/** By default the newest. */
export function revisionIn({ history }: OpenRelease, version = history.at(-1)?.version): LoadedRevision {
  const entry = history.find((one) => one.version === version);
  if (entry?.record) return entry;
  if (entry) throw new DavitError('corrupt-record', entry.problem);
  throw new DavitError(
    'revision-not-found',
    `the release ${releaseKey(history[0] as HistoryEntry)} has no revision ${version}`,
    {
      hint: `It has ${history.map((one) => one.version).join(', ')}.`,
    },
  );
}

function valuesText(values: JsonObject | undefined): string {
  return values && Object.keys(values).length > 0 ? writeYaml(blankSecretKeys(values)) : '';
}

/** No page shows the chart's files, so they are not masked either. */
function masked(
  { record, state }: LoadedRevision,
  secrets: SecretValues,
  fields: Partial<ReleaseRecord> = {},
): ReleaseRecord {
  const chart = { ...record.chart, templates: null, files: null };
  return maskRecord({ state, record: { ...record, chart, ...fields } }, secrets);
}

export function revisionDetail(release: OpenRelease, version: number): RevisionDetail {
  const revision = revisionIn(release, version);
  const record = masked(revision, release.secrets);
  return {
    ...summaryOf(revision, release.secrets),
    values: valuesText(record.config),
    computedValues: valuesText(computedValues({ ...record, config: record.config ?? {} })),
    notes: record.info.notes ?? '',
    manifest: record.manifest ?? '',
    hooks: (record.hooks ?? []).map(({ name, kind, events = [], last_run, manifest }) => ({
      name,
      kind,
      events,
      phase: last_run?.phase || undefined,
      manifest,
    })),
  };
}

/** `content` tells whether it differs, and `text` is what may be shown of it. */
interface Part {
  content: Json;
  text: () => string;
}

function partsOf(revision: LoadedRevision, secrets: SecretValues): Map<string, Part> {
  const { record } = revision;
  const shown = masked(revision, secrets, { manifest: '', hooks: [] });
  const parts = new Map<string, Part>([
    ['Values', { content: record.config ?? {}, text: () => valuesText(shown.config) }],
    ['Notes', { content: record.info.notes ?? '', text: () => shown.info.notes ?? '' }],
  ]);
  const add = (objects: readonly JsonObject[], suffix: string): void => {
    for (const object of objects.filter(({ items }) => !Array.isArray(items))) {
      const namespace = textAt(object, 'metadata', 'namespace');
      const place = namespace && namespace !== record.namespace ? `${namespace}/` : '';
      const title = `${textAt(object, 'kind')} ${place}${textAt(object, 'metadata', 'name') ?? ''}${suffix}`;
      let unique = title;
      for (let count = 2; parts.has(unique); count++) unique = `${title} (${count})`;
      parts.set(unique, { content: object, text: () => writeYaml(secrets.maskJson(blankSecrets(object))) });
    }
  };
  add(objectsIn(record), '');
  for (const hook of record.hooks ?? []) add(objectsIn(hook), ' (hook)');
  return parts;
}

function hunksOf(before: string, after: string): DiffSection['hunks'] {
  const options = { context: 3, maxEditLength: longestEdit };
  const hunks = structuredPatch('', '', before, after, '', '', options)?.hunks;
  if (hunks)
    return hunks.map(({ oldStart, newStart, lines }) => ({
      oldStart,
      newStart,
      lines: lines.filter((line) => !line.startsWith('\\')),
    }));
  const marked = (mark: string, text: string): string[] =>
    text
      ? text
          .trimEnd()
          .split('\n')
          .map((line) => mark + line)
      : [];
  return [{ oldStart: 1, newStart: 1, lines: [...marked('-', before), ...marked('+', after)] }];
}

export function revisionDiff(release: OpenRelease, from: number, to: number): RevisionDiff {
  const { secrets } = release;
  const [older, newer] = [revisionIn(release, from), revisionIn(release, to)];
  const [before, after] = [partsOf(older, secrets), partsOf(newer, secrets)];
  const sections = [...new Set([...after.keys(), ...before.keys()])].flatMap((title): DiffSection[] => {
    const [was, is] = [before.get(title), after.get(title)];
    if (was && is && isEqual(was.content, is.content)) return [];
    const change = was ? (is ? 'changed' : 'removed') : 'added';
    return [{ title, change, hunks: hunksOf(was?.text() ?? '', is?.text() ?? '') }];
  });
  return { from: summaryOf(older, secrets), to: summaryOf(newer, secrets), sections };
}

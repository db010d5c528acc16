import type { JSX } from 'preact';
import type { ObjectPlan } from '../../src/dashboard/api.ts';
import { Code } from '../ui/code.tsx';
import { Fold } from '../ui/parts.tsx';
import type { Tone } from '../ui/status.tsx';
import { ObjectLabel, objectKey } from '../ui/text.tsx';

type Field = NonNullable<ObjectPlan['fields']>[number];

/** `drifted` names what happened to the object, where `label` names what would be done about it. */
export const changeLooks: Record<ObjectPlan['action'], { label: string; drifted: string; tone: Tone }> = {
  create: { label: 'Create', drifted: 'Deleted', tone: 'good' },
  change: { label: 'Change', drifted: 'Changed', tone: 'busy' },
  recreate: { label: 'Recreate', drifted: 'Changed', tone: 'warn' },
  delete: { label: 'Delete', drifted: 'Left over', tone: 'bad' },
  keep: { label: 'Keep', drifted: 'Kept', tone: 'quiet' },
  missing: { label: 'Missing', drifted: 'Missing', tone: 'warn' },
};

function Value({
  value,
  side,
  label,
}: {
  value: Field['before'];
  side: 'removed' | 'added';
  label: string;
}): JSX.Element {
  const text = typeof value === 'string' && value !== '' ? value : JSON.stringify(value, undefined, 2);
  return (
    <div class={value === undefined ? 'muted' : side}>
      <span class="side">{label}</span>
      <span>{value === undefined ? 'not set' : text}</span>
    </div>
  );
}

interface ChangesProps {
  objects: ObjectPlan[];
  /** The release's namespace, which goes without saying. */
  home: string;
  isDrift?: boolean;
}

const mostOpenObjects = 8;

export function ObjectChanges({ objects, home, isDrift }: ChangesProps): JSX.Element {
  const startOpen = objects.filter(({ fields }) => fields?.length).slice(0, mostOpenObjects);
  return (
    <ul class="changes">
      {objects.map((object) => {
        const { ref, action, reason, unchecked, fields = [], manifest } = object;
        const { label, drifted, tone } = changeLooks[action];
        const summary = (
          <>
            <span class={`tag ${isDrift ? 'warn' : tone}`}>{isDrift ? drifted : label}</span>
            <ObjectLabel object={ref} home={home} />
            {reason && <span class="muted small">{reason}</span>}
            {unchecked && <span class="muted small">not checked yet: {unchecked}</span>}
          </>
        );
        return (
          <li key={objectKey(ref)}>
            {fields.length === 0 && !manifest ? (
              <div class="fold-line bare">{summary}</div>
            ) : (
              <Fold summary={summary} startsOpen={startOpen.includes(object)}>
                {fields.map(({ path, before, after, owner }) => (
                  <div key={path} class="field-change">
                    <div class="path">
                      {path} {owner && <span class="muted">set by {owner}</span>}
                    </div>
                    <Value value={before} side="removed" label={isDrift ? 'Live' : 'Now'} />
                    <Value value={after} side="added" label={isDrift ? 'Wanted' : 'After'} />
                  </div>
                ))}
                {manifest && <Code text={manifest} label={`${ref.kind} ${ref.name}`} isYaml />}
              </Fold>
            )}
          </li>
        );
      })}
    </ul>
  );
}

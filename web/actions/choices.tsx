import type { JSX } from 'preact';
import type { Action, Target } from '../../src/dashboard/api.ts';
import { useReply } from '../data/client.ts';
import { idOf, live } from '../data/live.ts';
import { useStore } from '../data/store.ts';
import { Select } from '../ui/parts.tsx';
import { Notice } from '../ui/states.tsx';
import { words } from '../ui/text.tsx';

type Rollback = Extract<Action, { action: 'rollback' }>;

interface RollbackProps {
  action: Rollback;
  onChange: (action: Action) => void;
}

function Destination(props: RollbackProps & { options: { value: string; label: string }[] }): JSX.Element | null {
  const { action, onChange, options } = props;
  if (options.length < 2) return null;
  return (
    <Select
      label="Go back to"
      isLabelSeen
      value={String(action.revision ?? '')}
      options={[{ value: '', label: 'The one before' }, ...options]}
      onChange={(value) => onChange({ ...action, revision: Number(value) || undefined })}
    />
  );
}

function RevisionChoice(props: RollbackProps): JSX.Element {
  const { namespace, name } = props.action.target;
  const history = useReply('GET /api/release', { namespace, name }).data?.history ?? [];
  const options = history.slice(1).map(({ revision, status, chart }) => ({
    value: String(revision),
    label: [`Revision ${revision}`, chart?.version, words(status)].filter(Boolean).join(' · '),
  }));
  return <Destination {...props} options={options} />;
}

function RolloutChoice(props: RollbackProps): JSX.Element {
  const rollouts = useStore(live).rows.get(idOf(props.action.target))?.goodRollouts ?? [];
  const options = rollouts.toReversed().map((rollout) => ({ value: String(rollout), label: `Rollout ${rollout}` }));
  return <Destination {...props} options={options} />;
}

export function RollbackChoice(props: RollbackProps): JSX.Element {
  return props.action.target.kind === 'HelmRelease' ? <RevisionChoice {...props} /> : <RolloutChoice {...props} />;
}

interface DataChoiceProps {
  target: Target;
  deleteData: boolean;
  typed: string;
  onChange: (action: Action) => void;
  onType: (text: string) => void;
}

/** Deleting data takes two steps more than uninstalling: a tick, and the name typed out. */
export function DataChoice({ target, deleteData, typed, onChange, onType }: DataChoiceProps): JSX.Element {
  const toggle = (): void => {
    onType('');
    onChange({ action: 'uninstall', target, deleteData: !deleteData });
  };
  return (
    <>
      <label class="check">
        <input type="checkbox" checked={deleteData} onChange={toggle} />
        Also delete its data
      </label>
      {deleteData && (
        <Notice tone="bad" icon="warning" title="Deleted data cannot be brought back">
          <label class="field">
            <span>
              Type <code>{target.name}</code> to confirm
            </span>
            <input
              type="text"
              value={typed}
              autocomplete="off"
              spellcheck={false}
              onInput={(event) => onType(event.currentTarget.value)}
            />
          </label>
        </Notice>
      )}
    </>
  );
}

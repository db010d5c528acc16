import type { JSX } from 'preact';
import type { ActionName, Row } from '../../src/dashboard/api.ts';
import { Icon } from '../ui/icon.tsx';
import { planAction } from './dialog.tsx';
import { verbs } from './verbs.ts';

function start(action: ActionName, { kind, namespace, name }: Row): void {
  planAction({ action, target: { kind, namespace, name } });
}

export function ActionButtons({ row }: { row: Row }): JSX.Element {
  const offered = (['reconcile', 'suspend', 'resume', 'rollback', 'uninstall'] as const).filter((action) =>
    row.actions.includes(action),
  );
  return (
    <>
      {offered.map((action) => (
        <button
          // Suspend turns into Resume and keeps the focus.
          key={action === 'resume' ? 'suspend' : action}
          type="button"
          class={action === 'uninstall' ? 'button wary' : 'button'}
          onClick={() => start(action, row)}
        >
          <Icon name={verbs[action].icon} />
          {verbs[action].label}
        </button>
      ))}
    </>
  );
}

export function AddonSwitch({ row }: { row: Row }): JSX.Element {
  const action = row.enabled ? 'disable' : 'enable';
  const canMove = row.actions.includes(action);
  return (
    <span class="inline">
      <button
        type="button"
        class="switch"
        role="switch"
        aria-label={row.name}
        aria-checked={row.enabled === true}
        disabled={!canMove}
        onClick={() => start(action, row)}
      >
        <span class="track" />
        {row.enabled ? 'On' : 'Off'}
      </button>
      {!canMove && row.via === 'command' && <span class="muted small">Switched in its file</span>}
    </span>
  );
}

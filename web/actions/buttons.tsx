import type { JSX } from 'preact';
import type { ActionName, Row } from '../../src/dashboard/api.ts';
import { Icon } from '../ui/icon.tsx';
import { planAction } from './dialog.tsx';
import { verbs } from './verbs.ts';

/** A button that turns into its opposite keeps the focus. */
const opposites: Partial<Record<ActionName, ActionName>> = { resume: 'suspend', start: 'stop' };

function start(action: ActionName, { kind, namespace, name }: Row): void {
  planAction({ action, target: { kind, namespace, name } });
}

export function ActionButtons({ row }: { row: Row }): JSX.Element {
  const offered = (
    ['stop', 'start', 'cancel', 'reconcile', 'suspend', 'resume', 'rollback', 'uninstall'] as const
  ).filter((action) => row.actions.includes(action));
  return (
    <>
      {offered.map((action) => (
        <button
          key={opposites[action] ?? action}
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
      {row.via === 'command' && <span class="muted small">From a file</span>}
    </span>
  );
}

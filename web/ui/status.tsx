import type { JSX } from 'preact';
import type { Health, NodeState, ObjectHealth, Operation } from '../../src/dashboard/api.ts';
import { Icon, type IconName } from './icon.tsx';

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'quiet';
export type State = Health | NodeState | ObjectHealth['state'] | Operation['state'];

/** Each state has a shape and a word as well as a colour. */
export const looks: Record<State, { tone: Tone; icon: IconName; label: string }> = {
  healthy: { tone: 'good', icon: 'ok', label: 'Healthy' },
  ready: { tone: 'good', icon: 'ok', label: 'Ready' },
  succeeded: { tone: 'good', icon: 'ok', label: 'Succeeded' },
  failed: { tone: 'bad', icon: 'failed', label: 'Failed' },
  missing: { tone: 'bad', icon: 'failed', label: 'Missing' },
  degraded: { tone: 'warn', icon: 'warning', label: 'Degraded' },
  undoing: { tone: 'warn', icon: 'spinner', label: 'Undoing' },
  undone: { tone: 'warn', icon: 'undo', label: 'Undone' },
  progressing: { tone: 'busy', icon: 'spinner', label: 'In progress' },
  running: { tone: 'busy', icon: 'spinner', label: 'Running' },
  pending: { tone: 'quiet', icon: 'waiting', label: 'Not started' },
  unknown: { tone: 'quiet', icon: 'unknown', label: 'Unknown' },
  suspended: { tone: 'quiet', icon: 'paused', label: 'Suspended' },
  stopped: { tone: 'quiet', icon: 'stopped', label: 'Stopped' },
  removed: { tone: 'quiet', icon: 'off', label: 'Removed' },
  off: { tone: 'quiet', icon: 'off', label: 'Off' },
  forbidden: { tone: 'quiet', icon: 'lock', label: 'No access' },
};

export function Status({ state, label }: { state: State; label?: string }): JSX.Element {
  const look = looks[state];
  return (
    <span class={`status ${look.tone}`}>
      <Icon name={look.icon} />
      {label ?? look.label}
    </span>
  );
}

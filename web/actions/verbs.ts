import type { Action } from '../../src/dashboard/api.ts';
import type { IconName } from '../ui/icon.tsx';

export const verbs: Record<Action['action'], { label: string; icon: IconName }> = {
  install: { label: 'Install', icon: 'plus' },
  reconcile: { label: 'Reconcile', icon: 'refresh' },
  suspend: { label: 'Suspend', icon: 'pause' },
  resume: { label: 'Resume', icon: 'play' },
  stop: { label: 'Stop', icon: 'stopped' },
  start: { label: 'Start', icon: 'play' },
  cancel: { label: 'Cancel and undo', icon: 'undo' },
  rollback: { label: 'Roll back', icon: 'undo' },
  uninstall: { label: 'Uninstall', icon: 'trash' },
  enable: { label: 'Turn on', icon: 'play' },
  disable: { label: 'Turn off', icon: 'off' },
};

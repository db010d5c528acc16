import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Operation } from '../../src/dashboard/api.ts';
import { live } from '../data/live.ts';
import { Icon } from '../ui/icon.tsx';
import { looks } from '../ui/status.tsx';
import { opened, showOperation } from './dialog.tsx';

const successShownMs = 8000;

/** Tells of an action that ends while its dialog is closed. A failure stays until it is dismissed. */
export function Toasts(): JSX.Element {
  const [ended, setEnded] = useState<Operation[]>([]);
  const dismiss = (operation: Operation): void => setEnded((list) => list.filter((each) => each !== operation));
  useEffect(() => {
    let known = live.value.operations;
    return live.subscribe(({ operations }) => {
      const watched = opened.value && 'operation' in opened.value ? opened.value.operation.id : undefined;
      for (const [id, operation] of operations) {
        if (operation.state === 'running' || known.get(id)?.state !== 'running' || id === watched) continue;
        setEnded((list) => [...list, operation]);
        if (operation.state === 'succeeded') setTimeout(() => dismiss(operation), successShownMs);
      }
      known = operations;
    });
  }, []);
  return (
    <div class="toasts" aria-live="polite">
      {ended.map((operation) => {
        const { tone, icon, label } = looks[operation.state];
        const open = (): void => {
          dismiss(operation);
          showOperation(operation);
        };
        return (
          <div key={operation.id} class={`toast ${tone}`}>
            <Icon name={icon} />
            <p>
              <strong>{label}:</strong> {operation.title}
            </p>
            <button type="button" class="button" onClick={open}>
              Details
            </button>
            <button type="button" class="button plain" aria-label="Dismiss" onClick={() => dismiss(operation)}>
              <Icon name="close" />
            </button>
          </div>
        );
      })}
    </div>
  );
}

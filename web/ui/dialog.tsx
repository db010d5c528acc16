import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Icon } from './icon.tsx';

/** A modal dialog lets Tab leave for the browser's own controls. This keeps it going round. */
function keepFocusInside(dialog: HTMLDialogElement, event: KeyboardEvent): void {
  if (event.key !== 'Tab') return;
  const stops = dialog.querySelectorAll<HTMLElement>('a[href], button:enabled, input, select, summary, [tabindex="0"]');
  const [first, last] = [stops[0], stops[stops.length - 1]];
  const edges = event.shiftKey ? [first, dialog.querySelector('h2')] : [last];
  if (!edges.includes(event.target as HTMLElement)) return;
  event.preventDefault();
  (event.shiftKey ? last : first)?.focus();
}

interface DialogProps {
  title: string;
  buttons: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, buttons, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current!;
    const opener = document.activeElement as HTMLElement;
    element.showModal();
    element.querySelector('h2')!.focus();
    return () => {
      element.close();
      (opener.isConnected ? opener : document.querySelector('main'))?.focus();
    };
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby="dialog-title"
      onCancel={onClose}
      onKeyDown={(event) => keepFocusInside(event.currentTarget, event)}
    >
      <div class="dialog-heading">
        <h2 id="dialog-title" tabIndex={-1}>
          {title}
        </h2>
        <button type="button" class="button plain" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
      </div>
      <div class="dialog-body column" tabIndex={0} role="group" aria-label="Details">
        {children}
      </div>
      <div class="dialog-buttons">{buttons}</div>
    </dialog>
  );
}

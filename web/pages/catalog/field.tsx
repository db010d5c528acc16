import type { JSX } from 'preact';
import { useId } from 'preact/hooks';
import type { SettingField } from '../../../src/dashboard/api.ts';
import { Icon } from '../../ui/icon.tsx';

export function textField(name: string, label: string, more: Partial<SettingField>): SettingField {
  const plain = { description: '', options: [], required: false, isSecret: false, isMultiline: false };
  return { name, label, type: 'text', ...plain, ...more };
}

function range(least: number | undefined, most: number | undefined, unit = ''): string | undefined {
  if (least !== undefined && most !== undefined) return `From ${least} to ${most}${unit}.`;
  if (least !== undefined) return `At least ${least}${unit}.`;
  return most === undefined ? undefined : `At most ${most}${unit}.`;
}

function helpFor(field: SettingField): string {
  return [
    field.description.trim().replace(/(?<=[^.!?])$/, '.'),
    range(field.min, field.max),
    range(field.minLength, field.maxLength, ' characters'),
    field.pattern && `Must match ${field.pattern}`,
  ]
    .filter(Boolean)
    .join(' ');
}

interface FieldProps {
  field: SettingField;
  /** Empty while the user has not chosen. */
  value: string;
  /** Left empty, it stays as it is installed, instead of taking its default. */
  isInstalled?: boolean;
  error?: string;
  onChange: (value: string) => void;
}

function Control({ field, value, isInstalled, onChange, shared }: FieldProps & { shared: object }): JSX.Element {
  const placeholder = isInstalled ? 'As installed' : field.default;
  const onInput = (event: Event): void => onChange((event.currentTarget as HTMLInputElement).value);
  if (field.type === 'boolean' && !isInstalled) {
    const isOn = (value || field.default) === 'true';
    return (
      <button
        {...shared}
        type="button"
        class="switch"
        role="switch"
        aria-checked={isOn}
        onClick={() => onChange(String(!isOn))}
      >
        <span class="track" />
        <span aria-hidden="true">{isOn ? 'On' : 'Off'}</span>
      </button>
    );
  }
  if (field.type === 'boolean' || field.type === 'options')
    return (
      <span class="select">
        <select {...shared} value={value} onChange={onInput}>
          <option value="">{isInstalled ? placeholder : placeholder ? `Default (${placeholder})` : 'Not set'}</option>
          {(field.type === 'boolean' ? ['true', 'false'] : field.options).map((option) => (
            <option key={option} value={option}>
              {option}
            </option>
          ))}
        </select>
      </span>
    );
  const text = { ...shared, value, placeholder, spellcheck: false, onInput };
  if (field.isMultiline) return <textarea {...text} rows={5} />;
  if (field.isSecret) return <input {...text} type="password" autocomplete="new-password" />;
  // A number input would hide what was mistyped, and hand over nothing.
  return <input {...text} type="text" autocomplete="off" class={field.type === 'number' ? 'short' : undefined} />;
}

export function Field(props: FieldProps): JSX.Element {
  const { field, error, isInstalled } = props;
  const id = useId();
  const label = field.label || field.name;
  const help = helpFor(field);
  const isNeeded = field.required && !field.default && !isInstalled;
  const shared = {
    id,
    'aria-describedby': `${id}-help ${id}-error`,
    'aria-invalid': error !== undefined,
    'aria-required': isNeeded,
  };
  return (
    <div class="field">
      <div class="inline">
        <label for={id}>{label}</label>
        {isNeeded && <span class="muted small">Required</span>}
      </div>
      <Control {...props} shared={shared} />
      <p id={`${id}-error`} class="field-error small">
        {error && <Icon name="failed" />}
        {error && `${label} ${error}`}
      </p>
      <p id={`${id}-help`} class="muted small">
        {help}
      </p>
    </div>
  );
}

import type { Fields } from '../../chart/fields.ts';
import { listWords } from '../../spec/fields.ts';
import type { SettingDefinition } from './definition.ts';
import { flagOf, itemsOf, nameOf, optionalText } from './olares-fields.ts';

export type SettingType = 'string' | 'password' | 'int' | 'bool' | 'url' | 'ip' | 'domain' | 'email';

/** An entry of `envs`. */
export interface AppSetting {
  name: string;
  type: SettingType;
  title: string;
  description: string;
  default: string;
  required: boolean;
  editable: boolean;
  applyOnChange: boolean;
  regex?: string;
  options: { title: string; value: string }[];
  /** The address of more options. */
  remoteOptions?: string;
  multiSelect: boolean;
  splitter: string;
  /** The variable of the Platform or the owner that it takes its value from. */
  valueFrom?: string;
}

const settingTypes: SettingType[] = ['string', 'password', 'int', 'bool', 'url', 'ip', 'domain', 'email'];

function setting(fields: Fields): AppSetting {
  const source = fields.struct('valueFrom');
  const type = fields.text('type').toLowerCase();
  return {
    name: nameOf(fields, 'envName', 'variable'),
    type: settingTypes.find((known) => known === type) ?? 'string',
    title: fields.text('title'),
    description: fields.text('description'),
    default: fields.text('default') || fields.text('value'),
    required: flagOf(fields, 'required'),
    editable: flagOf(fields, 'editable'),
    applyOnChange: flagOf(fields, 'applyOnChange'),
    regex: optionalText(fields, 'regex'),
    options: itemsOf(fields, 'options', (option) => ({ title: option.text('title'), value: option.text('value') })),
    remoteOptions: optionalText(fields, 'remoteOptions'),
    multiSelect: flagOf(fields, 'multiSelect'),
    splitter: fields.text('splitter') || ',',
    valueFrom: source.text('envName') ? nameOf(source, 'envName', 'variable') : undefined,
  };
}

/** Of two with one name, the later counts. */
export function readSettings(root: Fields): AppSetting[] {
  return [...new Map(itemsOf(root, 'envs', setting).map((one) => [one.name, one])).values()];
}

/** The setting as a form or a prompt shows it. What a form cannot check is said in words, and checked by the plan. */
export function formFieldOf(one: AppSetting): SettingDefinition {
  const { type, valueFrom, multiSelect, remoteOptions } = one;
  const options = valueFrom ? [] : one.options.map(({ value }) => value);
  const isChoice = options.length > 0 && !multiSelect && !remoteOptions;
  const plainType =
    valueFrom || multiSelect ? 'text' : type === 'bool' ? 'boolean' : type === 'int' ? 'number' : 'text';
  const notes = [
    one.description.trim(),
    !isChoice &&
      options.length > 0 &&
      (multiSelect
        ? `Any of ${listWords(options, 'and')}, joined by "${one.splitter}".`
        : `Such as ${listWords(options, 'or')}.`),
    valueFrom && `Default: the Platform's ${valueFrom}.`,
    !one.editable && !valueFrom && 'It cannot be changed later.',
  ];
  return {
    type: isChoice ? 'options' : plainType,
    metadata: {
      label: one.title,
      description: notes.filter(Boolean).join(' '),
      hints: type === 'password' ? [type] : [],
    },
    defaultValue: valueFrom ? undefined : one.default || undefined,
    options: isChoice ? options : [],
    constraints: valueFrom ? {} : { required: one.required, ...(one.regex && { pattern: one.regex }) },
    targets: [],
  };
}

import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { EntryDetail, Install, Problem, Row, SettingField } from '../../../src/dashboard/api.ts';
import { planAction } from '../../actions/dialog.tsx';
import { call, problemOf } from '../../data/client.ts';
import { Icon } from '../../ui/icon.tsx';
import { Fold } from '../../ui/parts.tsx';
import { Notice, ProblemNotice } from '../../ui/states.tsx';
import { Field, textField } from './field.tsx';

interface FormProps {
  catalog: string;
  entry: EntryDetail;
  /** Set if the user chose one. */
  version: string | undefined;
  installs: Row[];
  defaultNamespace: string;
}

type Texts = Partial<Record<string, string>>;

const valuesField = textField('values', 'Values', {
  description: "YAML, laid over the chart's own values",
  isMultiline: true,
});

/** What says where, or for whom, an entry is installed. */
function placingFields({ name, scope, needsOwner }: EntryDetail, namespace: string): SettingField[] {
  if (needsOwner)
    return [
      textField('owner', 'Owner', { required: true, description: 'The user whose app it is' }),
      textField('namespace', 'Namespace', { default: namespace, description: 'Where its Platform is' }),
    ];
  if (scope === 'Cluster') return [];
  return [textField('name', 'Name', { default: name }), textField('namespace', 'Namespace', { default: namespace })];
}

/** The plan checks the settings, so that the form and the command line cannot disagree. */
export function InstallForm({ catalog, entry, version, installs, defaultNamespace }: FormProps): JSX.Element {
  const form = useRef<HTMLFormElement>(null);
  const [basics, setBasics] = useState<Texts>({});
  // A Map, since a catalogue chooses the names, and `constructor` is as good as any.
  const [settings, setSettings] = useState(new Map<string, string>());
  const [problem, setProblem] = useState<Problem>();
  const [corrected, setCorrected] = useState<string[]>([]);
  const [isPlanning, setPlanning] = useState(false);
  useEffect(() => form.current!.querySelector<HTMLElement>('[aria-invalid="true"]')?.focus(), [problem]);

  const typed = (name: string): string | undefined => basics[name]?.trim() || undefined;
  const namespace = typed('namespace') ?? defaultNamespace;
  const placing = placingFields(entry, defaultNamespace);
  const isInstalled = installs.some((row) => {
    if (entry.needsOwner) return row.namespace === namespace && row.owner === typed('owner');
    return entry.scope === 'Cluster' || (row.namespace === namespace && row.name === (typed('name') ?? entry.name));
  });
  const errors = new Map(Object.entries(problem?.fields ?? {}));
  const names = [...placing, ...entry.settings].map(({ name }) => name);
  const isShownAtFields = errors.size > 0 && [...errors.keys()].every((name) => names.includes(name));
  const errorAt = (name: string): string | undefined => (corrected.includes(name) ? undefined : errors.get(name));
  const correct = (name: string): void => setCorrected([...new Set([...corrected, name])]);

  const submit = async (): Promise<void> => {
    if (isPlanning) return;
    const given = entry.settings.map(({ name }) => [name, settings.get(name) ?? ''] as const);
    const action: Install = {
      action: 'install',
      catalog,
      entry: entry.name,
      version,
      name: typed('name'),
      namespace,
      owner: typed('owner'),
      settings: Object.fromEntries(given.filter(([, value]) => value !== '')),
      values: typed('values') && basics.values,
    };
    setPlanning(true);
    try {
      const plan = await call('POST /api/plans', action);
      setProblem(undefined);
      if (form.current) planAction(action, plan);
    } catch (error) {
      setProblem(problemOf(error));
    }
    setCorrected([]);
    setPlanning(false);
  };

  const basic = (field: SettingField): JSX.Element => (
    <Field
      key={field.name}
      field={field}
      value={basics[field.name] ?? ''}
      error={entry.settings.some(({ name }) => name === field.name) ? undefined : errorAt(field.name)}
      onChange={(value) => {
        setBasics({ ...basics, [field.name]: value });
        correct(field.name);
      }}
    />
  );
  return (
    <form
      ref={form}
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        void submit();
      }}
    >
      <div class="card-body column">
        {placing.length > 0 && <div class="field-row">{placing.map(basic)}</div>}
        {isInstalled && (
          <Notice tone="busy" title="It is installed already">
            <p>The plan will show what changes. A setting that you leave empty stays as it is.</p>
          </Notice>
        )}
        {entry.settings.map((field) => (
          <Field
            key={field.name}
            field={field}
            value={settings.get(field.name) ?? ''}
            isInstalled={isInstalled}
            error={errorAt(field.name)}
            onChange={(value) => {
              setSettings(new Map(settings).set(field.name, value));
              correct(field.name);
            }}
          />
        ))}
        {entry.settings.length === 0 && <p class="muted">It has no settings.</p>}
      </div>
      <Fold summary={<strong>Helm values</strong>}>
        <div class="card-body">{basic(valuesField)}</div>
      </Fold>
      {problem && !isShownAtFields && <ProblemNotice title="No plan could be made" problem={problem} />}
      <div class="form-end">
        <span class="muted">Nothing changes until you accept the plan.</span>
        <button type="submit" class="button primary" aria-disabled={isPlanning}>
          Show the plan
          <Icon name={isPlanning ? 'spinner' : 'arrow'} />
        </button>
      </div>
    </form>
  );
}

import { structuredPatch } from 'diff';
import type { Json } from '../../base/json.ts';
import { writeYaml } from '../../go/yaml/write.ts';
import type { Outcome } from '../../graph/converge.ts';
import { describeRef, objectKey } from '../../kube/refs.ts';
import type { FieldChange, ObjectPlan, ReleasePlan } from '../../release/plan.ts';
import { releaseKey } from '../../release/types.ts';
import { type Colour, type Paint, printable } from './style.ts';

const marks: Record<ObjectPlan['action'], [string, Colour]> = {
  create: ['+', 'green'],
  change: ['~', 'yellow'],
  recreate: ['!', 'red'],
  delete: ['-', 'red'],
  keep: ['=', 'cyan'],
  missing: ['?', 'red'],
};

/** Past this, two texts have so little in common that a diff would cost more than it tells. */
const longestEdit = 2000;

const yamlLines = (value: Json): string[] => writeYaml(value).trimEnd().split('\n');

function valueLines({ before, after }: FieldChange): string[] {
  if (typeof before === 'string' && typeof after === 'string' && `${before}${after}`.trimEnd().includes('\n')) {
    const patch = structuredPatch('', '', before, after, '', '', { context: 2, maxEditLength: longestEdit });
    const hunks = patch?.hunks.map(({ lines }) =>
      lines.filter((line) => line[0] !== '\\').map((line) => `${line[0]} ${line.slice(1)}`),
    );
    if (hunks?.length) return hunks.flatMap((lines, index) => (index > 0 ? ['  ...', ...lines] : lines));
  }
  const side = (sign: string, value: Json | undefined): string[] =>
    value === undefined ? [] : yamlLines(value).map((line) => `${sign} ${line}`);
  return [...side('-', before), ...side('+', after)];
}

function fieldLines(field: FieldChange, paint: Paint): string[] {
  const { before, after, owner } = field;
  const heading = printable(`${field.path}${owner ? ` (set by ${owner})` : ''}`);
  // Masking makes two different secret values look alike.
  if (before !== undefined && after !== undefined && writeYaml(before) === writeYaml(after))
    return [`${heading}: a secret value changes`];
  const lines = valueLines(field).map(
    (line) => `  ${paint(line[0] === '+' ? 'green' : line[0] === '-' ? 'red' : 'dim', printable(line))}`,
  );
  return [`${heading}:`, ...lines];
}

function objectLines(
  { ref, action, reason, unchecked, fields = [], object }: ObjectPlan,
  paint: Paint,
  isFull: boolean,
): string[] {
  const [mark, colour] = marks[action];
  const note = unchecked ? ` (unchecked: ${unchecked})` : reason ? ` (${reason})` : '';
  const content = object && isFull ? yamlLines(object).map((line) => paint('green', printable(`+ ${line}`))) : [];
  const details = [...fields.flatMap((field) => fieldLines(field, paint)), ...content];
  return [
    paint(colour, printable(`${mark} ${action} ${describeRef(ref)}`)) + paint('dim', printable(note)),
    ...details.map((line) => `    ${line}`),
  ];
}

/** With `isFull`, the content of each new object too. */
export function formatPlan(plan: ReleasePlan, paint: Paint, isFull = false): string {
  const { action, revision, chart } = plan;
  const target =
    action === 'uninstall' || action === 'repair' || !chart
      ? ''
      : ` ${chart.name}-${chart.version} as revision ${revision}`;
  const lines = [
    ...plan.objects.flatMap((object) => objectLines(object, paint, isFull)),
    ...plan.hooks.map(({ event, ref }) => printable(`> ${event} hook ${describeRef(ref)}`)),
    ...plan.warnings.map((warning) => paint('yellow', printable(`warning: ${warning}`))),
  ];
  const heading = printable(`${releaseKey(plan)}: ${action === 'none' ? 'no changes' : action + target}`);
  return [paint(action === 'none' ? 'dim' : 'bold', heading), ...lines.map((line) => `  ${line}`), ''].join('\n');
}

export function formatPlans(outcomes: readonly Outcome<ReleasePlan>[], paint: Paint, isFull: boolean): string {
  const plans = outcomes.flatMap((outcome) => (outcome.status === 'succeeded' ? outcome.result : []));
  const sections = outcomes.map((outcome) => {
    if (outcome.status === 'succeeded') return formatPlan(outcome.result, paint, isFull);
    return `${releaseKey(outcome)}: ${outcome.status === 'failed' ? paint('red', 'cannot be applied') : `skipped: ${outcome.reason}`}\n`;
  });
  const objects = plans.flatMap((plan) => plan.objects);
  const counts = (['create', 'change', 'recreate', 'delete', 'keep'] as const).flatMap((action) => {
    // Each release of a new namespace plans to create it.
    const count = new Set(objects.flatMap((object) => (object.action === action ? objectKey(object.ref) : []))).size;
    return count > 0 ? `${count} to ${action}` : [];
  });
  const changing = plans.filter(({ action }) => action !== 'none').length;
  const summary = `${changing} of ${outcomes.length} releases would change${counts.length > 0 ? `. Objects: ${counts.join(', ')}` : ''}.`;
  return `${sections.join('')}\n${summary}\n`;
}

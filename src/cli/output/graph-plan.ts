import type { DeclaredResult } from '../../kinds/declared.ts';
import type { ReleasePlan } from '../../release/plan.ts';
import { releaseKey } from '../../release/types.ts';
import { type Captioner, drawStack, membersIn } from './graph-stack.ts';
import type { Colour, Paint } from './style.ts';

const colours: Partial<Record<ReleasePlan['action'], Colour>> = { install: 'green', uninstall: 'red' };

/** The graph of each Stack, with what would happen to each of its releases. */
export function drawPlans({ resources, releases }: DeclaredResult<ReleasePlan>, paint: Paint): string {
  const outcomes = new Map(releases.map((outcome) => [releaseKey(outcome), outcome]));
  const caption: Captioner = (release) => {
    const outcome = outcomes.get(releaseKey(release));
    if (outcome?.status === 'failed') return { state: 'cannot be applied', colour: 'red' };
    if (outcome?.status !== 'succeeded') return { state: 'skipped', colour: 'dim', detail: outcome?.reason };
    const { action, chart } = outcome.result;
    if (action === 'none') return { state: 'no changes', colour: 'dim' };
    return { state: action, colour: colours[action] ?? 'yellow', detail: chart && `${chart.name}-${chart.version}` };
  };
  const sections = resources.map(({ kind, details, ...ref }) => {
    const lines = drawStack(membersIn(details), { paint, caption, gateCaption: () => ({ state: '', colour: 'dim' }) });
    return lines.length > 0
      ? `${paint('bold', `${kind} ${releaseKey(ref)}`)}\n${lines.map((line) => `  ${line}\n`).join('')}\n`
      : '';
  });
  return sections.join('');
}

import type { JSX } from 'preact';
import type { Plan, ReleasePlan } from '../../src/dashboard/api.ts';
import { Icon } from '../ui/icon.tsx';
import { Notice } from '../ui/states.tsx';
import { capitalised, ChartLabel } from '../ui/text.tsx';
import { changeLooks, ObjectChanges } from './changes.tsx';

const verbs: Record<ReleasePlan['action'], string> = {
  install: 'Install',
  upgrade: 'Upgrade',
  rollback: 'Roll back',
  repair: 'Change',
  uninstall: 'Uninstall',
  none: 'No change to',
};

function ReleaseSteps({ release }: { release: ReleasePlan }): JSX.Element {
  const { action, namespace, name, chart, objects, hooks, warnings } = release;
  return (
    <section class="card" aria-label={`${verbs[action]} ${name}`}>
      <div class="card-heading">
        <h3 class="inline">
          <Icon name="HelmRelease" />
          {`${verbs[action]} ${namespace}/${name}`}
        </h3>
        <ChartLabel chart={chart} />
      </div>
      {warnings.map((warning) => (
        <Notice tone="warn">
          <p>{capitalised(warning)}</p>
        </Notice>
      ))}
      <ObjectChanges objects={objects} home={namespace} />
      {hooks.map(({ event, ref }) => (
        <div class="fold-line bare">
          <span class="tag quiet">Hook</span>
          <span>
            <span class="muted">{ref.kind}</span> <strong>{ref.name}</strong>
          </span>
          <span class="muted small">{event}</span>
        </div>
      ))}
      {objects.length + hooks.length === 0 && <p class="card-body muted">No object changes.</p>}
    </section>
  );
}

export function PlanView({ plan }: { plan: Plan }): JSX.Element {
  const objects = plan.releases.flatMap((release) => release.objects);
  const tally = Object.entries(changeLooks)
    .map(([action, look]) => ({ ...look, action, amount: objects.filter((each) => each.action === action).length }))
    .filter(({ amount }) => amount > 0);
  const isIdle = ({ action, objects, warnings }: ReleasePlan): boolean =>
    action === 'none' && objects.length + warnings.length === 0;
  const idle = plan.releases.filter(isIdle);
  return (
    <>
      <div class="inline">
        <span class="muted">This is the plan. Nothing has changed yet.</span>
        {tally.map(({ action, amount, tone }) => (
          <span key={action} class={`tag ${tone}`}>
            {action === 'missing' ? `${amount} missing` : `${amount} to ${action}`}
          </span>
        ))}
      </div>
      {plan.effects.length > 0 && (
        <Notice tone="quiet">
          {plan.effects.map((effect) => (
            <p>{effect}</p>
          ))}
        </Notice>
      )}
      {plan.releases
        .filter((release) => !isIdle(release))
        .map((release) => (
          <ReleaseSteps key={`${release.namespace}/${release.name}`} release={release} />
        ))}
      {idle.length > 0 && <p class="muted">No change to {idle.map(({ name }) => name).join(', ')}.</p>}
    </>
  );
}

import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Action, Operation, Plan, Problem } from '../../src/dashboard/api.ts';
import { call, problemOf } from '../data/client.ts';
import { idOf, live } from '../data/live.ts';
import { pageOf } from '../data/rows.ts';
import { Store, useStore } from '../data/store.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { Loading, Notice, ProblemNotice } from '../ui/states.tsx';
import { DataChoice, RollbackChoice } from './choices.tsx';
import { PlanView } from './plan.tsx';
import { Progress } from './progress.tsx';
import { verbs } from './verbs.ts';

interface Planning {
  action: Action;
  plan?: Plan;
  problem?: Problem;
  /** The cluster changed after an earlier plan was shown. */
  isRenewed?: boolean;
}

/** Every action goes through this one dialog: its plan, then its progress. */
export const opened = new Store<Planning | { operation: Operation } | undefined>(undefined);

/** Opens the dialog on a plan that has been made already, or else makes one. */
export function planAction(action: Action, plan?: Plan): void {
  opened.set({ action, plan });
}

export function showOperation(operation: Operation): void {
  opened.set({ operation });
}

function close(): void {
  opened.set(undefined);
}

function PlanDialog({ planning }: { planning: Planning }): JSX.Element {
  const { action, plan, problem, isRenewed } = planning;
  const [typed, setTyped] = useState('');
  const [isStarting, setStarting] = useState(false);
  // An answer counts only while the dialog still shows what it answers.
  const replace = (next: NonNullable<typeof opened.value>): void => {
    if (opened.value === planning) opened.set(next);
  };
  useEffect(() => {
    if (plan || problem) return undefined;
    const stop = new AbortController();
    call('POST /api/plans', action, stop.signal).then(
      (made) => replace({ ...planning, plan: made }),
      (error) => replace({ action, problem: problemOf(error) }),
    );
    return () => stop.abort();
  }, [planning]);

  const deletesData = action.action === 'uninstall' && action.deleteData === true;
  const canStart = plan && !isStarting && (!deletesData || typed === action.target.name);
  const start = async (): Promise<void> => {
    if (!canStart) return;
    setStarting(true);
    try {
      replace({ operation: await call('POST /api/operations', { plan: plan.id }) });
    } catch (error) {
      const refusal = problemOf(error);
      replace(refusal.code === 'plan-outdated' ? { action, isRenewed: true } : { action, problem: refusal });
    }
    setStarting(false);
  };

  const { label } = verbs[action.action];
  const buttons = (
    <>
      <button type="button" class="button" onClick={close}>
        {action.action === 'cancel' ? 'Leave it' : 'Cancel'}
      </button>
      <button
        type="button"
        class={plan?.isDestructive || action.action === 'uninstall' ? 'button danger' : 'button primary'}
        aria-disabled={!canStart}
        onClick={() => void start()}
      >
        {isStarting && <Icon name="spinner" />}
        {deletesData ? 'Uninstall and delete data' : label}
      </button>
    </>
  );
  const subject = action.action === 'install' ? action.entry : `${action.target.namespace}/${action.target.name}`;
  return (
    <Dialog title={plan?.title ?? `${label} ${subject}`} buttons={buttons} onClose={close}>
      {action.action === 'rollback' && <RollbackChoice action={action} onChange={planAction} />}
      {action.action === 'uninstall' && (
        <DataChoice
          target={action.target}
          deleteData={deletesData}
          typed={typed}
          onChange={planAction}
          onType={setTyped}
        />
      )}
      {isRenewed && (
        <Notice tone="warn" role="alert" title="The plan has changed">
          <p>The last one no longer fits the cluster, so nothing was done. Read the new one before you go on.</p>
        </Notice>
      )}
      {problem && <ProblemNotice title="This cannot be done" problem={problem} retry={() => planAction(action)} />}
      {plan && <PlanView plan={plan} />}
      {!plan && !problem && <Loading what="Making the plan" />}
    </Dialog>
  );
}

function OperationDialog({ started }: { started: Operation }): JSX.Element {
  const { operations, rows, link } = useStore(live);
  const operation = operations.get(started.id) ?? started;
  const page = pageOf(operation.target);
  const leadsOn = rows.has(idOf(operation.target)) && !`${location.hash}/`.startsWith(`${page}/`);
  const buttons = (
    <>
      {leadsOn && (
        <a key="open" class="button" href={page}>
          Go to {operation.target.name}
        </a>
      )}
      <button key="close" type="button" class="button primary" onClick={close}>
        {operation.state === 'running' ? 'Continue in the background' : 'Done'}
      </button>
    </>
  );
  return (
    <Dialog title={operation.title} buttons={buttons} onClose={close}>
      {link === 'lost' && <Notice tone="warn" icon="unplugged" title="Davit does not answer, so this may be stale" />}
      <Progress operation={operation} />
    </Dialog>
  );
}

export function ActionDialog(): JSX.Element | null {
  const shown = useStore(opened);
  useEffect(() => {
    addEventListener('hashchange', close);
    return () => removeEventListener('hashchange', close);
  }, []);
  if (!shown) return null;
  return 'operation' in shown ? <OperationDialog started={shown.operation} /> : <PlanDialog planning={shown} />;
}

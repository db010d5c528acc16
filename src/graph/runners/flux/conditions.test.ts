import { expect, test } from 'vitest';
import { requestedAt, verdictOf } from './conditions.ts';

/** At generation 2. Each condition is `Type Status Reason`, and then its generation if that is another. */
function helmRelease(conditions, { observedGeneration = 2, annotations = {}, spec = {} } = {}) {
  const parsed = conditions.map((text) => {
    const [type, status, reason, generation = 2] = text.split(' ');
    return { type, status, reason, observedGeneration: Number(generation) };
  });
  return { metadata: { generation: 2, annotations }, spec, status: { observedGeneration, conditions: parsed } };
}

const stalled = ['Ready False UpgradeFailed', 'Stalled True RetriesExceeded'];

test.each([
  ['unseen', 'waiting', [], { observedGeneration: -1 }],
  ['deployed', 'ready', ['Ready True UpgradeSucceeded']],
  ['ready at the last generation', 'waiting', ['Ready True InstallSucceeded 1'], { observedGeneration: 1 }],
  ['ready, but not yet observed', 'waiting', ['Ready True UpgradeSucceeded'], { observedGeneration: 1 }],
  ['ready, and at work again', 'waiting', ['Ready True UpgradeSucceeded', 'Reconciling True Progressing']],
  ['stalled at the last generation', 'waiting', stalled.map((text) => `${text} 1`), { observedGeneration: 1 }],
  ['under way', 'waiting', ['Ready Unknown Progressing', 'Reconciling True Progressing']],
  ['without its chart so far', 'waiting', ['Ready False SourceNotReady']],
  ['failed, with retries left', 'waiting', ['Ready False UpgradeFailed', 'Reconciling True ProgressingWithRetry']],
  ['failed', 'failed', ['Ready False InstallFailed']],
  ['rolled back', 'failed', ['Ready False RollbackSucceeded']],
  ['stalled', 'failed', stalled],
  ['stalled, and asked to try again', 'waiting', stalled, { annotations: { [requestedAt]: 'now' } }],
  ['suspended before it was deployed', 'failed', [], { spec: { suspend: true } }],
])('a HelmRelease that is %s is %s', (_, state, conditions, more) => {
  expect(verdictOf(helmRelease(conditions, more)).state).toBe(state);
});

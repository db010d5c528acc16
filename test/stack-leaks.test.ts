import { expect, it, vi } from 'vitest';
import { Run } from '../src/release/run.ts';
import { eventually } from './support/cluster.ts';
import { broken, member, TestStack } from './support/stacks.ts';

it('leaves no run open, whether a check is repeated, refused or never has its turn', async () => {
  const stack = await TestStack.create();
  const runs = vi.spyOn(Run, 'perform');
  const peek = { namespace: stack.namespace, name: 'db' };
  const web = (text) => member('web', text, { dependsOn: ['db'], values: { peek } });
  const rollouts = [
    ['failed', [member('db', 'one', { values: { extra: [{ kind: 'Nonsense' }] } }), member('api', 'one')]],
    ['succeeded', [member('db', 'one'), web('one')]],
    ['succeeded', [member('db', 'two'), web('two')]],
    ['failed', [member('db', 'three', { values: broken }), web('three')]],
  ];
  for (const [status, members] of rollouts) {
    expect(await stack.apply(members)).toMatchObject({ status });
    await eventually(
      () => expect(runs.mock.settledResults.filter(({ type }) => type === 'incomplete')).toEqual([]),
      5000,
    );
  }
  expect(runs).toHaveBeenCalled();
});

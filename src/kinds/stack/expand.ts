import type { Manager } from '../../release/types.ts';
import type { StackResource } from '../../spec/stack.ts';
import { type Expansion, plainGraph } from '../expansion.ts';
import type { References } from '../references.ts';
import { applyStack } from './apply.ts';
import { type Entry, lastGood, merge } from './journal.ts';
import { readJournal } from './journal-store.ts';
import { nodesFor, type Stack, stackOf } from './members.ts';
import { planStack, planStackRemoval } from './plan.ts';
import { removeStack } from './remove.ts';
import { StackRun } from './run.ts';

function expansionOf(stack: Stack): Expansion {
  const { manager, members } = stack;
  return {
    nodes: members.map(({ node }) => node),
    async recordedNodes(session, signal) {
      const { journal } = await readJournal(session, manager, signal);
      return nodesFor(merge<Entry>(journal.open, lastGood(journal)), stack);
    },
    apply: (session, options) => StackRun.perform(session, manager, options, (run) => applyStack(run, stack)),
    remove: (session, options) => StackRun.perform(session, manager, options, (run) => removeStack(run, stack)),
    plan: (session, options) => planStack(session, stack, options),
    planRemoval: (session, options) => planStackRemoval(session, stack, options),
  };
}

export function expandStack(resource: StackResource, references: References, manager: Manager): Expansion {
  let stack: Stack;
  try {
    stack = stackOf(resource, references, manager);
  } catch (error) {
    if (manager.via === 'command') throw error;
    // A cycle in an edit must not keep a controller from repairing, or deleting, what the journal knows.
    return { ...expansionOf({ resource, manager, members: [] }), apply: () => Promise.reject(error) };
  }
  // Every node of a suspended Stack is suspended, and is reported so.
  return resource.spec.suspend ? plainGraph(stack.members.map(({ node }) => node)) : expansionOf(stack);
}

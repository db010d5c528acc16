import { describe, expect, it } from 'vitest';
import { commit, commitUndo, emptyJournal, graphOf, neededRevisions } from './journal.ts';
import { undoStep } from './undo.ts';

const manager = { apiVersion: 'davit.dev/v1alpha1', kind: 'Stack', namespace: 'shop', name: 'shop', via: 'command' };
const entry = (name, fields = {}) => ({ name, namespace: 'shop', member: name, after: [], settings: {}, ...fields });
const namesOf = (entries) => entries.map(({ name }) => name);

/** As in `2 deployed ours restores=1`. */
function revisionOf(text) {
  const [version, status, ...marks] = text.split(' ');
  const restores = Number(/restores=(\d+)/.exec(text)?.[1]) || undefined;
  return {
    version: Number(version),
    status,
    state: { manager: marks.includes('ours') ? manager : undefined, restores },
  };
}

describe('the step that undoes a release', () => {
  const running = { revision: 1, newest: 1, wasInstalled: true };
  const absent = { revision: 0, newest: 0, wasInstalled: false };
  it.each([
    ['was only adopted', running, ['1 deployed ours'], 'none'],
    ['was upgraded', running, ['1 superseded', '2 deployed ours'], 'rollback'],
    ['was upgraded by someone else', running, ['1 superseded', '2 deployed'], 'none'],
    [
      'was killed going back',
      running,
      ['1 superseded', '2 deployed ours', '3 pending-rollback ours restores=1'],
      'rollback',
    ],
    ['is back already', running, ['1 superseded', '2 failed ours', '3 deployed ours restores=1'], 'none'],
    ['was created', absent, ['1 pending-install ours'], 'uninstall'],
    ['was installed by someone else meanwhile', absent, ['1 deployed'], 'none'],
    ['had only ever failed', { ...running, revision: 0 }, ['1 failed', '2 failed ours'], 'impossible'],
    ['was dropped since', { revision: 1, wasInstalled: true }, ['1 uninstalled ours'], 'reinstall'],
  ])('that %s', (_, before, history, step) => {
    expect(undoStep(before, history.map(revisionOf), manager)).toBe(step);
  });
});

describe('the journal', () => {
  const landed = (...rollouts) => {
    const journal = emptyJournal();
    for (const revisions of rollouts) {
      journal.rollout++;
      commit(
        journal,
        Object.entries(revisions).map(([name, revision]) => entry(name, { revision })),
        undefined,
      );
    }
    return journal;
  };

  it('holds on to two good rollouts that differ', () => {
    const journal = landed({ db: 1 }, { db: 2, cache: 1 }, { db: 3 }, { db: 3 });
    expect(journal.good.map(({ number }) => number)).toEqual([2, 4]);
    expect(neededRevisions(journal, entry('db'))).toEqual([2, 3]);
    expect(namesOf(journal.dropped)).toEqual(['cache']);
  });

  it('drops what an unfinished rollout created, and not what it found running', () => {
    const journal = landed({ db: 1 });
    journal.open = [
      entry('made', { before: { wasInstalled: false } }),
      entry('found', { before: { wasInstalled: true } }),
    ];
    commit(journal, [entry('db', { revision: 2 })], undefined);
    expect(namesOf(journal.dropped)).toEqual(['made']);
  });

  it('follows a good revision to the copy that an undo made of it', () => {
    const journal = landed({ db: 1, web: 1 });
    journal.open = [entry('db', { before: { revision: 1, wasInstalled: true } })];
    commitUndo(journal, new Map([['shop/db', 3]]));
    expect(journal.good[0].releases.map(({ revision }) => revision)).toEqual([3, 1]);
  });

  it('makes no cycle of the orders of two specs', () => {
    const nodes = graphOf([entry('a', { after: ['shop/b'] }), entry('b', { after: ['shop/a', 'shop/gone'] })]);
    expect(nodes.map(({ dependsOn }) => dependsOn)).toEqual([[], ['shop/a']]);
  });
});

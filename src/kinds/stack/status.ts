import type { JsonObject } from '../../base/json.ts';
import { releaseKey } from '../../release/types.ts';
import type { Entry, Journal } from './journal.ts';

export type StackPhase = 'Progressing' | 'Succeeded' | 'RollingBack' | 'RolledBack' | 'Reversing' | 'Failed';
export type MemberPhase = StackPhase | 'Pending' | 'Stopped' | 'Suspended' | 'Removed';

export type ReleaseState = { phase: MemberPhase; revision?: number; message?: string };
export type GateStatus = { name: string; phase: MemberPhase };
type SubchartStatus = ReleaseState & { name: string; releaseName: string; dependsOn: string[] };
export type MemberStatus = SubchartStatus & { namespace: string; subcharts?: SubchartStatus[]; gates?: GateStatus[] };

export type StackStatus = {
  phase: StackPhase;
  message?: string;
  /** The number of the latest rollout. */
  rollout: number;
  /** The rollouts that `davit rollback` can return to, oldest first. */
  goodRollouts: number[];
  lastGoodGeneration?: number;
  members: MemberStatus[];
};

export function isAtWork(phase: StackPhase): boolean {
  return phase === 'Progressing' || phase === 'RollingBack' || phase === 'Reversing';
}

export function statusOf({ phase, message, rollout, good, members }: Journal): StackStatus {
  const goodRollouts = good.map(({ number }) => number);
  return { phase, message, rollout, goodRollouts, lastGoodGeneration: good.at(-1)?.generation, members };
}

/** As JSON has it, with no field that is undefined. */
export function asStatus(status: Partial<StackStatus>): JsonObject {
  return JSON.parse(JSON.stringify(status));
}

/** A member is in the first of these phases that any of its releases is in. */
const precedence: MemberPhase[] = ['RollingBack', 'Reversing', 'Failed', 'Progressing', 'Stopped', 'RolledBack'];

function phaseOfMember(own: MemberPhase, subcharts: readonly SubchartStatus[]): MemberPhase {
  const phases = [own, ...subcharts.map(({ phase }) => phase)];
  const idle = own === 'Pending' && phases.includes('Removed') ? 'Removed' : own;
  return precedence.find((phase) => phases.includes(phase)) ?? idle;
}

/** Groups releases by member, with the edges between members and between one member's subcharts. */
export function membersOf(
  entries: readonly Entry[],
  stateOf: (entry: Entry) => ReleaseState,
  gatesOf: (member: string) => GateStatus[] | undefined,
): MemberStatus[] {
  const known = new Map(entries.map((entry) => [releaseKey(entry), entry]));
  const earlier = ({ after }: Entry): Entry[] => after.flatMap((key) => known.get(key) ?? []);
  const subchartsOf = new Map<string, SubchartStatus[]>();
  for (const entry of entries) {
    if (entry.subchart === undefined) continue;
    const dependsOn = earlier(entry).flatMap(({ subchart }) => subchart ?? []);
    const status = { name: entry.subchart, releaseName: entry.name, dependsOn, ...stateOf(entry) };
    subchartsOf.set(entry.member, [...(subchartsOf.get(entry.member) ?? []), status]);
  }
  return entries
    .filter(({ subchart }) => subchart === undefined)
    .map((entry) => {
      const { member: name, name: releaseName, namespace } = entry;
      const dependsOn = earlier(entry).flatMap(({ member, subchart }) => (subchart === undefined ? member : []));
      const subcharts = subchartsOf.get(name);
      const state = stateOf(entry);
      const phase = phaseOfMember(state.phase, subcharts ?? []);
      return { name, releaseName, namespace, dependsOn, ...state, phase, subcharts, gates: gatesOf(name) };
    });
}

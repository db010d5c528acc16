import type { Place, RevisionSummary, Row } from '../../../src/dashboard/api.ts';
import { words } from '../../ui/text.tsx';

export interface TabProps {
  place: Place;
  /** Newest first. */
  history: RevisionSummary[];
  row: Row | undefined;
  /** Changes when the release does. */
  stamp: string;
  query: URLSearchParams;
  /** Tells the heading what the objects have shown. */
  onHealth: (isWell: boolean) => void;
}

/** The revision that a part of the URL names, if the history still has it. */
export function namedRevision({ history, query }: TabProps, name: string): number | undefined {
  return history.find(({ revision }) => String(revision) === query.get(name))?.revision;
}

export function revisionOptions(history: RevisionSummary[]): { value: string; label: string }[] {
  return history.map(({ revision, status }) => ({ value: String(revision), label: `${revision} · ${words(status)}` }));
}

import type { JSX } from 'preact';
import type { DiffSection } from '../../../src/dashboard/api.ts';
import { Fold } from '../../ui/parts.tsx';
import type { Tone } from '../../ui/status.tsx';
import { capitalised } from '../../ui/text.tsx';

const tones: Record<DiffSection['change'], Tone> = { added: 'good', removed: 'bad', changed: 'busy' };

/** Sections start open until they hold so many lines in all. */
const mostOpenLines = 1500;

function Hunk({ hunk }: { hunk: DiffSection['hunks'][number] }): JSX.Element {
  let [before, after] = [hunk.oldStart, hunk.newStart];
  return (
    <div class="hunk">
      {hunk.lines.map((line) => {
        const [isAdded, isRemoved] = [line.startsWith('+'), line.startsWith('-')];
        return (
          <div class={isAdded ? 'added' : isRemoved ? 'removed' : undefined}>
            <span class="gutter" aria-hidden="true">
              {isAdded ? '' : before++}
            </span>
            <span class="gutter" aria-hidden="true">
              {isRemoved ? '' : after++}
            </span>
            <span class="sign">{line.charAt(0)}</span>
            <span>{line.slice(1)}</span>
          </div>
        );
      })}
    </div>
  );
}

export function Diff({ sections }: { sections: DiffSection[] }): JSX.Element {
  let linesSoFar = 0;
  return (
    <div class="diff">
      {sections.map(({ title, change, hunks }) => {
        const lines = hunks.flatMap((hunk) => hunk.lines);
        const tally = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
        linesSoFar += lines.length;
        const summary = (
          <>
            <span class={`tag ${tones[change]}`}>{capitalised(change)}</span>
            <strong>{title}</strong>
            {lines.length > 0 && <span class="muted small">{`+${tally('+')} −${tally('-')}`}</span>}
          </>
        );
        return (
          <Fold key={title} summary={summary} startsOpen={linesSoFar <= mostOpenLines}>
            {hunks.map((hunk) => (
              <Hunk hunk={hunk} />
            ))}
            {hunks.length === 0 && <p class="card-body muted">Only secret values differ, and those are not shown.</p>}
          </Fold>
        );
      })}
    </div>
  );
}

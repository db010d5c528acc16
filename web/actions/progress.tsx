import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Operation } from '../../src/dashboard/api.ts';
import { Notice, ProblemNotice } from '../ui/states.tsx';

function Steps({ progress }: { progress: Operation['progress'] }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    if (isFollowing.current) frame.current!.scrollTop = frame.current!.scrollHeight;
  }, [progress]);
  const noteScroll = (): void => {
    const { scrollTop, clientHeight, scrollHeight } = frame.current!;
    isFollowing.current = scrollTop + clientHeight >= scrollHeight - 8;
  };
  return (
    <div ref={frame} class="log steps" role="log" aria-label="Progress" tabIndex={0} onScroll={noteScroll}>
      {progress.map(({ time, release, phase, message }) => (
        <div>
          <time dateTime={time}>{new Date(time).toTimeString().slice(0, 8)}</time>
          <span>
            {release && <b>{release} </b>}
            {[phase, message].filter(Boolean).join(': ')}
          </span>
        </div>
      ))}
    </div>
  );
}

export function Progress({ operation }: { operation: Operation }): JSX.Element {
  const { state, problem, outcome = [], progress } = operation;
  return (
    <>
      {state === 'running' && (
        <Notice tone="busy" icon="spinner" role="status" title="Running">
          <p>It goes on if you close this window, and is listed under Activity.</p>
        </Notice>
      )}
      {state === 'succeeded' && (
        <Notice tone="good" role="alert" title="Done">
          {outcome.map((sentence) => (
            <p class="verbatim">{sentence}</p>
          ))}
        </Notice>
      )}
      {problem && <ProblemNotice title="Failed" problem={problem} />}
      {progress.length > 0 && <Steps progress={progress} />}
    </>
  );
}

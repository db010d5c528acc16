import type { ComponentChildren, JSX } from 'preact';
import type { Problem } from '../../src/dashboard/api.ts';
import type { Asked } from '../data/client.ts';
import { Icon, type IconName } from './icon.tsx';
import type { Tone } from './status.tsx';
import { capitalised } from './text.tsx';

export function Empty(props: { icon: IconName; title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon name={props.icon} />
      </span>
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

export function Loading({ what }: { what: string }): JSX.Element {
  return (
    <div class="loading" role="status">
      <p>
        <Icon name="spinner" /> {what}…
      </p>
      <div class="bone" />
      <div class="bone" />
      <div class="bone" />
    </div>
  );
}

const toneIcons: Record<Tone, IconName> = { good: 'ok', bad: 'failed', warn: 'warning', busy: 'info', quiet: 'info' };

interface NoticeProps {
  tone: Tone;
  icon?: IconName;
  title?: string;
  role?: 'alert' | 'status';
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone, icon, title, role, action, children }: NoticeProps): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={role}>
      <Icon name={icon ?? toneIcons[tone]} />
      <div class="notice-text">
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

/** A message from the core. Its first line is a sentence, and the lines under it are indented details and logs. */
export function Message({ text }: { text: string }): JSX.Element {
  const [first = '', ...rest] = text.trimEnd().split('\n');
  return (
    <>
      <p>{first}</p>
      {rest.length > 0 && <pre class="message-detail">{rest.join('\n')}</pre>}
    </>
  );
}

export function ProblemNotice(props: { title: string; problem: Problem; retry?: () => void }): JSX.Element {
  const { title, problem, retry } = props;
  const action = retry && (
    <button type="button" class="button" onClick={retry}>
      Try again
    </button>
  );
  return (
    <Notice tone="bad" role="alert" title={title} action={action}>
      <Message text={capitalised(problem.message)} />
      {problem.hint && <p class="verbatim">{problem.hint}</p>}
    </Notice>
  );
}

/** The loading and error states of a request. `what` is as in "the history". */
export function Answer<T>(props: {
  to: Asked<T>;
  what: string;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  const { data, problem, again } = props.to;
  return (
    <>
      {problem && <ProblemNotice title={`Could not load ${props.what}`} problem={problem} retry={again} />}
      {data !== undefined && props.children(data)}
      {data === undefined && !problem && <Loading what={`Loading ${props.what}`} />}
    </>
  );
}

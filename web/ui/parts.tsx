import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { setQuery } from '../data/router.ts';
import { Icon, type IconName } from './icon.tsx';

interface HeadingProps {
  title: string;
  icon?: IconName;
  /** The page above this one. */
  parent?: { label: string; href: string };
  badge?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function PageHeading({ title, icon, parent, badge, actions, children }: HeadingProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Davit`;
  }, [title]);
  return (
    <div class="page-heading">
      {parent && (
        <a class="back" href={parent.href}>
          <Icon name="previous" />
          {parent.label}
        </a>
      )}
      <div class="page-title">
        {icon && (
          <span class="emblem">
            <Icon name={icon} />
          </span>
        )}
        <div class="page-name">
          <div class="inline">
            <h1>{title}</h1>
            {badge}
          </div>
          {children && <p class="muted">{children}</p>}
        </div>
        {actions && <div class="inline">{actions}</div>}
      </div>
    </div>
  );
}

export function Card(props: { title?: string; tools?: ComponentChildren; children: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={props.title}>
      {props.title && (
        <div class="card-heading">
          <h2>{props.title}</h2>
          {props.tools && <div class="inline">{props.tools}</div>}
        </div>
      )}
      {props.children}
    </section>
  );
}

/** Named values. One that is missing is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** Keeps its text in the URL, as `q`. The slash key leads to it. */
export function Search({ label, value }: { label: string; value: string }): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, dialog')) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener('keydown', focusOnSlash);
    return () => removeEventListener('keydown', focusOnSlash);
  }, []);
  return (
    <div class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        spellcheck={false}
        onInput={(event) => setQuery({ q: event.currentTarget.value, page: undefined })}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

interface SelectProps {
  label: string;
  value: string;
  options: { value: string; label: string }[];
  isLabelSeen?: boolean;
  onChange: (value: string) => void;
}

export function Select({ label, value, options, isLabelSeen, onChange }: SelectProps): JSX.Element {
  return (
    <label class="select">
      {isLabelSeen && <span class="muted">{label}</span>}
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {options.map((option) => (
          <option key={option.value} value={option.value}>
            {option.label}
          </option>
        ))}
      </select>
    </label>
  );
}

interface FoldProps {
  summary: ComponentChildren;
  startsOpen?: boolean;
  children: ComponentChildren;
}

/** Its content is made only while it is open, since a plan can hold hundreds of manifests. */
export function Fold({ summary, startsOpen = false, children }: FoldProps): JSX.Element {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="fold" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="fold-line">
        <Icon name="next" />
        {summary}
      </summary>
      {isOpen && children}
    </details>
  );
}

/** The slice of a long list that the URL's `page` asks for, and the buttons that turn it. */
export function paged<T>(items: T[], query: URLSearchParams, size: number): { shown: T[]; pager: JSX.Element | null } {
  const pages = Math.ceil(items.length / size);
  const page = Math.max(1, Math.min(pages, Math.floor(Number(query.get('page'))) || 1));
  const turn = (to: number, label: string): JSX.Element => {
    const exists = to >= 1 && to <= pages;
    const onClick = (): void => {
      if (!exists) return;
      setQuery({ page: to === 1 ? undefined : to });
      scrollTo(0, 0);
    };
    return (
      <button type="button" class="button" aria-disabled={!exists} onClick={onClick}>
        {label}
      </button>
    );
  };
  const pager = pages > 1 && (
    <nav class="pager" aria-label="Pages">
      {turn(page - 1, 'Previous')}
      <span class="muted">{`Page ${page} of ${pages}`}</span>
      {turn(page + 1, 'Next')}
    </nav>
  );
  return { shown: items.slice((page - 1) * size, page * size), pager: pager || null };
}

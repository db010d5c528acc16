import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { Icon } from './icon.tsx';

function CopyButton({ text, what }: { text: string; what: string }): JSX.Element {
  const [result, setResult] = useState<'Copied' | 'Not copied'>();
  useEffect(() => {
    const timer = setTimeout(() => setResult(undefined), 2000);
    return () => clearTimeout(timer);
  }, [result]);
  const copy = (): void => {
    navigator.clipboard.writeText(text).then(
      () => setResult('Copied'),
      () => setResult('Not copied'),
    );
  };
  return (
    <button type="button" class="button plain copy" onClick={copy} aria-label={`Copy ${what}`} title="Copy">
      <Icon name={result === 'Copied' ? 'check' : 'copy'} />
      <span role="status">{result}</span>
    </button>
  );
}

export function Command({ text }: { text: string }): JSX.Element {
  return (
    <div class="command">
      <code>{text}</code>
      <CopyButton text={text} what={text} />
    </div>
  );
}

/** Longer text is shown as one piece, since an element for each line would stall the page. */
const mostColouredLines = 4000;

function YamlLine({ line }: { line: string }): JSX.Element {
  const isAside = /^(\s*#|---)/.test(line);
  const [, lead, key, rest] = /^( *(?:- )*)([\w./"'-]+):( .*)?$/.exec(line) ?? [];
  if (key === undefined) return <span class={isAside ? 'line muted' : 'line'}>{`${line}\n`}</span>;
  return (
    <span class="line">
      {lead}
      <span class="key">{key}</span>
      {`:${rest ?? ''}\n`}
    </span>
  );
}

export function Code({ text, label, isYaml }: { text: string; label: string; isYaml?: boolean }): JSX.Element {
  const content = useMemo(() => {
    const lines = text.trimEnd().split('\n');
    return isYaml && lines.length <= mostColouredLines ? lines.map((line) => <YamlLine line={line} />) : text.trimEnd();
  }, [text, isYaml]);
  return (
    <div class="code">
      <pre class={isYaml ? undefined : 'wrapped'} tabIndex={0} role="group" aria-label={label}>
        {content}
      </pre>
      <CopyButton text={text} what={label} />
    </div>
  );
}

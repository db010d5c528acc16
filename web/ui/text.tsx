import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ObjectName } from '../../src/dashboard/api.ts';
import { Icon } from './icon.tsx';

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function firstLine(text: string): string {
  return text.split('\n', 1)[0]!;
}

/** `pending-upgrade` and `RolledBack` as words. */
export function words(status: string): string {
  return capitalised(
    status
      .replace(/(?<=[a-z])(?=[A-Z])/g, ' ')
      .replaceAll('-', ' ')
      .toLowerCase(),
  );
}

const units = [
  { name: 'year', ms: 31_536_000_000 },
  { name: 'month', ms: 2_592_000_000 },
  { name: 'day', ms: 86_400_000 },
  { name: 'hour', ms: 3_600_000 },
  { name: 'minute', ms: 60_000 },
];

export function Ago({ time }: { time: string | undefined }): JSX.Element | null {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
  if (!time) return null;
  const age = Date.now() - Date.parse(time);
  const unit = units.find(({ ms }) => age >= ms);
  return (
    <time dateTime={time} title={time}>
      {unit ? `${count(Math.floor(age / unit.ms), unit.name)} ago` : 'just now'}
    </time>
  );
}

/** The only way that an address from a chart or a catalogue becomes a link. */
export function ExternalLink(props: { url: string; children: ComponentChildren }): JSX.Element {
  if (!/^https?:\/\//i.test(props.url)) return <span>{props.children}</span>;
  return (
    <a class="external" href={props.url} title={props.url} target="_blank" rel="noopener noreferrer">
      {props.children}
      <Icon name="external" />
      <span class="unseen">(opens in a new tab)</span>
    </a>
  );
}

export function ObjectLabel({ object, home }: { object: ObjectName; home: string }): JSX.Element {
  const isElsewhere = object.namespace && object.namespace !== home;
  return (
    <span class="object">
      <span class="muted">{object.kind}</span>{' '}
      <strong>{isElsewhere ? `${object.namespace}/${object.name}` : object.name}</strong>
    </span>
  );
}

export function objectKey({ apiVersion, kind, namespace, name }: ObjectName): string {
  return `${apiVersion} ${kind} ${namespace} ${name}`;
}

export function ChartLabel({ chart }: { chart: { name: string; version: string } | undefined }): JSX.Element | null {
  if (!chart) return null;
  return (
    <span>
      {chart.name} <span class="muted">{chart.version}</span>
    </span>
  );
}

import type { JSX } from 'preact';

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5';

/** Strokes on a grid of 16. */
const paths = {
  ok: `${ring}M5.4 8.2l1.8 1.8l3.4-3.8`,
  failed: 'M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4',
  warning: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01',
  spinner: 'M14.25 8A6.25 6.25 0 1 1 8 1.75',
  waiting: `${ring}M8 4.75V8l2.25 1.5`,
  unknown: `${ring}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.5.25-.8.5-.8 1M8 11.2v.01`,
  paused: `${ring}M6.5 5.75v4.5M9.5 5.75v4.5`,
  off: `${ring}M5.5 8h5`,
  stopped: `${ring}M6.25 6.25h3.5v3.5h-3.5z`,
  info: `${ring}M8 7.5V11M8 5v.01`,
  undo: 'M5.5 2.75L2.5 5.75l3 3M2.5 5.75h7.25a3.75 3.75 0 0 1 0 7.5H6',
  refresh: 'M13.5 8a5.5 5.5 0 1 1-1.8-4.07L13.5 5.5M13.5 2.25V5.5h-3.25',
  pause: 'M5.5 3.25v9.5M10.5 3.25v9.5',
  play: 'M4.75 3l8 5l-8 5z',
  trash: 'M2.75 4.25h10.5M6.25 4.25v-2h3.5v2M4 4.25l.6 9.5h6.8l.6-9.5M6.75 7v4M9.25 7v4',
  search: 'M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 0 0 0-9.5M10.5 10.5L14 14',
  close: 'M4 4l8 8M12 4l-8 8',
  check: 'M3 8.5l3.25 3.25L13 4.5',
  plus: 'M8 3.5v9M3.5 8h9',
  minus: 'M3.5 8h9',
  fit: 'M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10',
  next: 'M6 3.5L10.5 8L6 12.5',
  previous: 'M10 3.5L5.5 8l4.5 4.5',
  arrow: 'M2.75 8h10.5M9.5 4.25L13.25 8L9.5 11.75',
  external: 'M9.5 2.5h4v4M13.5 2.5L7.75 8.25M6.5 3.5h-4v10h10v-4',
  copy: 'M5.75 5.75h8v8h-8zM10.25 3.5V2.25h-8v8H3.5',
  sun: 'M8 5.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 0 0 0-5.5M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7',
  moon: 'M13.5 9.6A5.9 5.9 0 1 1 6.4 2.5a5.2 5.2 0 0 0 7.1 7.1z',
  screen: 'M1.75 2.75h12.5v8H1.75zM8 10.75v2.5M5.25 13.25h5.5',
  lock: 'M3.25 7h9.5v6.75h-9.5zM5.25 7V5a2.75 2.75 0 0 1 5.5 0v2',
  unplugged:
    'M2 2l12 12M6.5 3.1A9 9 0 0 1 14.5 5.75M1.5 5.75a9 9 0 0 1 2.3-1.7M4 8.75a5.6 5.6 0 0 1 2.8-1.6M6.3 11.3a2.5 2.5 0 0 1 3.4 0M8 13.5v.01',
  list: 'M5.5 4h8M5.5 8h8M5.5 12h8M2.5 4v.01M2.5 8v.01M2.5 12v.01',
  pulse: 'M1.5 8.25h3l2-5.5l3 10.5l2-5h3',
  gate: 'M8 1.75l5.25 1.9v4.1c0 3-2.2 5.3-5.25 6.5c-3.05-1.2-5.25-3.5-5.25-6.5v-4.1z',
  file: 'M3.5 1.75h5.75l3.25 3.25v9.25h-9zM9 2v3.25h3.25M6 8.5h4M6 11h4',
  Stack: 'M8 2l6 3l-6 3l-6-3zM2 8l6 3l6-3M2 11l6 3l6-3',
  App: 'M2.25 2.25h4.5v4.5h-4.5zM9.25 2.25h4.5v4.5h-4.5zM2.25 9.25h4.5v4.5h-4.5zM9.25 9.25h4.5v4.5h-4.5z',
  Package: 'M8 1.75l5.75 3v6.5l-5.75 3l-5.75-3v-6.5zM2.5 5L8 7.75L13.5 5M8 7.75V14',
  Addon: 'M5.75 1.75v3M10.25 1.75v3M3.75 4.75h8.5v2.5a4.25 4.25 0 0 1-8.5 0zM8 11.5v2.75',
  Release: 'M2.25 2.25h5.5l6.25 6.25l-5.5 5.5l-6.25-6.25zM5.25 5.25v.01',
  HelmRelease: 'M1.75 4h12.5v8H1.75zM5 6.5v3M8 6.5v3M11 6.5v3',
  Catalog:
    'M8 4.25C6.5 3 4.25 2.75 1.75 3v9.25C4.25 12 6.5 12.25 8 13.5c1.5-1.25 3.75-1.5 6.25-1.25V3c-2.5-.25-4.75 0-6.25 1.25v9',
  Platform: 'M2.25 2.5h11.5v4.5H2.25zM2.25 9h11.5v4.5H2.25zM4.75 4.75v.01M4.75 11.25v.01',
};

export type IconName = keyof typeof paths;

/** Decoration: whatever it means is also said in text. */
export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={name === 'spinner' ? 'icon spinning' : 'icon'} viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

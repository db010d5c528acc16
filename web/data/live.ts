import type { Cluster, LiveEvent, Operation, Row, Target } from '../../src/dashboard/api.ts';
import { problemOf, send } from './client.ts';
import { Store } from './store.ts';

export interface Live {
  /** The page's connection to Davit. Davit's to the cluster is `cluster.state`. */
  link: 'opening' | 'open' | 'lost' | 'refused';
  cluster?: Cluster;
  rows: ReadonlyMap<string, Row>;
  operations: ReadonlyMap<string, Operation>;
}

export const live = new Store<Live>({ link: 'opening', rows: new Map(), operations: new Map() });

export function idOf({ kind, namespace, name }: Target): string {
  return `${kind}/${namespace}/${name}`;
}

/** Whether a row that is missing may yet arrive. */
export function isFilling({ cluster }: Live): boolean {
  return !cluster || cluster.state === 'connecting';
}

function byId<T extends { id: string }>(items: T[]): Map<string, T> {
  return new Map(items.map((item) => [item.id, item]));
}

function after(state: Live, event: LiveEvent): Live {
  switch (event.type) {
    case 'snapshot':
      return { link: 'open', cluster: event.cluster, rows: byId(event.rows), operations: byId(event.operations) };
    case 'rows': {
      const rows = new Map(state.rows);
      for (const id of event.removed) rows.delete(id);
      for (const row of event.rows) rows.set(row.id, row);
      return { ...state, rows };
    }
    case 'cluster':
      return { ...state, cluster: event.cluster };
    case 'operation':
      return { ...state, operations: new Map(state.operations).set(event.operation.id, event.operation) };
    case 'ping':
      return state;
  }
}

/** Two pings and a little more. */
const longestSilenceMs = 40_000;
const retryMs = 2000;

let connection: AbortController | undefined;
let timer: number | undefined;

function reconnectIn(ms: number): void {
  clearTimeout(timer);
  timer = setTimeout(() => {
    live.set({ ...live.value, link: 'lost' });
    reconnect();
  }, ms);
}

async function follow(signal: AbortSignal): Promise<void> {
  const response = await send('GET /api/live', {}, signal);
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done && !signal.aborted; chunk = await reader.read()) {
    reconnectIn(longestSilenceMs);
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop()!;
    live.set(lines.reduce((state, line) => after(state, JSON.parse(line) as LiveEvent), live.value));
  }
}

/** Drops the stream, and opens another unless the tab is hidden: a browser allows only six for one host. */
export function reconnect(): void {
  connection?.abort();
  clearTimeout(timer);
  if (document.hidden) return;
  connection = new AbortController();
  const { signal } = connection;
  const ended = (error?: unknown): void => {
    if (signal.aborted) return;
    clearTimeout(timer);
    const isRefused = problemOf(error).code === 'unauthorized';
    live.set({ ...live.value, link: isRefused ? 'refused' : 'lost' });
    if (!isRefused) reconnectIn(retryMs);
  };
  reconnectIn(longestSilenceMs);
  follow(signal).then(ended, ended);
}

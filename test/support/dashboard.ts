import { once } from 'node:events';
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { expect } from 'vitest';
import type {
  Action,
  Cluster,
  LiveEvent,
  Operation,
  Place,
  Plan,
  Routes,
  Row,
  Target,
} from '../../src/dashboard/api.ts';
import { eventually, type RunOptions, startDavit } from './cluster.ts';
import type { Started } from './process.ts';

export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** A running `davit ui`, and what a page that follows it would know. */
export class DashboardClient {
  readonly process: Started;
  readonly url: URL;
  readonly rows = new Map<string, Row>();
  readonly operations = new Map<string, Operation>();
  readonly events: LiveEvent[] = [];
  cluster: Cluster | undefined;
  /** Every byte that the server has sent. */
  received = '';
  /** Hangs up, as a closed tab does. */
  leave = (): void => {};
  readonly #authorization: string;

  private constructor(started: Started) {
    this.process = started;
    this.url = new URL(started.output.stdout.trim());
    this.#authorization = `Bearer ${this.url.hash.replace('#token=', '')}`;
  }

  /** Resolves once the overview is whole. */
  static async start(args: string[], options?: RunOptions): Promise<DashboardClient> {
    const started = startDavit(['ui', ...args], options);
    await eventually(() => expect(started.output.stdout, started.output.stderr).toMatch(/\n$/));
    const client = new DashboardClient(started);
    client.follow();
    await eventually(() => expect(client.cluster?.state).toBe('live'));
    return client;
  }

  follow(): void {
    const headers = { authorization: this.#authorization };
    const request = httpRequest(new URL('/api/live', this.url), { headers }, (response) => {
      createInterface({ input: response })
        .on('line', (line) => this.#hear(line))
        .on('error', () => {});
    });
    request.on('error', () => {}).end();
    this.leave = () => void request.destroy();
  }

  /** The path is sent as it is written. */
  async send(
    path: string,
    { body, headers }: { body?: string; headers?: Record<string, string> } = {},
  ): Promise<HttpReply> {
    const options = {
      path,
      method: body === undefined ? 'GET' : 'POST',
      headers: { authorization: this.#authorization, ...headers },
    };
    const [response] = (await once(httpRequest(this.url, options).end(body), 'response')) as [IncomingMessage];
    const text = Buffer.concat(await response.toArray()).toString();
    this.received += text;
    return { status: response.statusCode ?? 0, headers: response.headers, text };
  }

  /** A failure rejects with an error that has the problem's fields and the status. */
  async call<Route extends keyof Routes>(route: Route, input: Routes[Route]['input']): Promise<Routes[Route]['reply']> {
    const [method, path = ''] = route.split(' ');
    const { status, text } = await (method === 'GET'
      ? this.send(`${path}?${new URLSearchParams(input as Record<string, string>).toString()}`)
      : this.send(path, { body: JSON.stringify(input) }));
    const reply = JSON.parse(text);
    if (status !== 200) throw Object.assign(new Error(), reply.error, { status });
    return reply;
  }

  plan(action: Action): Promise<Plan> {
    return this.call('POST /api/plans', action);
  }

  start({ id }: Plan): Promise<Operation> {
    return this.call('POST /api/operations', { plan: id });
  }

  ended({ id }: Operation): Promise<Operation> {
    return eventually(() => {
      expect(this.operations.get(id)?.ended).toBeDefined();
      return this.operations.get(id) as Operation;
    });
  }

  /** Runs a plan that must succeed. */
  async run(plan: Plan): Promise<Operation> {
    const operation = await this.ended(await this.start(plan));
    expect(operation.problem).toBeUndefined();
    return operation;
  }

  /** Waits until the row matches. */
  shows(id: string, wanted: object): Promise<Row> {
    return eventually(() => {
      expect(this.rows.get(id)).toMatchObject(wanted);
      return this.rows.get(id) as Row;
    });
  }

  drops(id: string): Promise<void> {
    return eventually(() => expect(this.rows.get(id)).toBeUndefined());
  }

  #hear(line: string): void {
    this.received += line;
    const event = JSON.parse(line) as LiveEvent;
    this.events.push(event);
    if (event.type === 'snapshot') this.rows.clear();
    if ('rows' in event) for (const row of event.rows) this.rows.set(row.id, row);
    if ('removed' in event) for (const id of event.removed) this.rows.delete(id);
    if ('cluster' in event) this.cluster = event.cluster;
    const operations =
      event.type === 'snapshot' ? event.operations : event.type === 'operation' ? [event.operation] : [];
    for (const operation of operations) this.operations.set(operation.id, operation);
  }
}

export const placeOf = ({ name, namespace }: Place) => ({ name, namespace });
export const targetOf = (release: Place): Target => ({ kind: 'HelmRelease', ...placeOf(release) });

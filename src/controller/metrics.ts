type Labels = Record<string, string>;

const descriptions = {
  davit_leader: ['gauge', 'Whether this process is the one that reconciles.'],
  davit_resources: ['gauge', 'Resources, by the status of their Ready condition.'],
  davit_queue: ['gauge', 'Resources that are queued, being worked on, or waiting for the cluster.'],
  davit_reconcile_seconds: ['histogram', 'How long each pass over a resource took.'],
  davit_release_actions_total: ['counter', 'Installs, upgrades, repairs and uninstalls that succeeded.'],
  davit_failures_total: ['counter', 'Failed attempts, by reason.'],
  process_resident_memory_bytes: ['gauge', 'Resident memory.'],
  process_cpu_seconds_total: ['counter', 'User and system processor time.'],
} as const;

type Name = keyof typeof descriptions;
export type Reading = [name: Name, labels: Labels, value: number];

const bucketBounds = [0.05, 0.25, 1, 5, 30, 120, 600, Number.POSITIVE_INFINITY];

function seriesOf(name: string, labels: Labels): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return pairs.length > 0 ? `${name}{${pairs.join(',')}}` : name;
}

type Table = Map<Name, Map<string, number>>;

function addTo(table: Table, name: Name, series: string, amount: number): void {
  const values = table.get(name) ?? new Map<string, number>();
  table.set(name, values.set(series, (values.get(series) ?? 0) + amount));
}

export class Metrics {
  readonly #totals: Table = new Map();

  count(name: Name, labels: Labels): void {
    addTo(this.#totals, name, seriesOf(name, labels), 1);
  }

  observe(name: Name, labels: Labels, value: number): void {
    for (const bound of bucketBounds) {
      const le = Number.isFinite(bound) ? String(bound) : '+Inf';
      addTo(this.#totals, name, seriesOf(`${name}_bucket`, { ...labels, le }), Number(value <= bound));
    }
    addTo(this.#totals, name, seriesOf(`${name}_sum`, labels), value);
    addTo(this.#totals, name, seriesOf(`${name}_count`, labels), 1);
  }

  /** Prometheus' text format. Readings of one series add up. */
  print(readings: readonly Reading[]): string {
    const { user, system } = process.cpuUsage();
    const ofProcess: Reading[] = [
      ['process_resident_memory_bytes', {}, process.memoryUsage.rss()],
      ['process_cpu_seconds_total', {}, (user + system) / 1e6],
    ];
    const current: Table = new Map();
    for (const [name, labels, value] of [...readings, ...ofProcess])
      addTo(current, name, seriesOf(name, labels), value);
    const lines = [...current, ...this.#totals].flatMap(([name, values]) => [
      `# HELP ${name} ${descriptions[name][1]}`,
      `# TYPE ${name} ${descriptions[name][0]}`,
      ...[...values].map(([series, value]) => `${series} ${value}`),
    ]);
    return `${lines.join('\n')}\n`;
  }
}

import type { AccessFacts } from './types.ts';

/** A line for each way into an app, for its status. `resource` is the App's name, as `davit open` takes it. */
export function accessNotes({ entrances, ports }: AccessFacts, resource = 'APP'): string[] {
  return [
    ...entrances.map(({ name, url, level, shared, unexposed }) => {
      const what = `${shared ? 'shared entrance' : 'entrance'} ${name} (${level})`;
      if (!unexposed) return `${what}: ${url}`;
      return `${what} is not exposed: ${unexposed}. Reach it with "davit open ${resource} ${name}"`;
    }),
    ...ports.map(({ name, protocols, exposePort, unexposed }) =>
      unexposed ? `port ${name} is not exposed: ${unexposed}` : `port ${name}: ${exposePort}/${protocols.join('+')}`,
    ),
  ];
}

import type { AccessFacts, EntranceFacts } from './types.ts';

/** A shared entrance often has the name of an ordinary one. */
export function openingName({ name, shared }: EntranceFacts): string {
  return shared ? `shared/${name}` : name;
}

/** A line for each way into an app, for its status. `resource` names the App as `davit open` takes it. */
export function accessNotes({ entrances, ports }: AccessFacts, resource: string): string[] {
  return [
    ...entrances.map((entrance) => {
      const { url, level, unexposed } = entrance;
      const name = openingName(entrance);
      if (!unexposed) return `entrance ${name} (${level}): ${url}`;
      return `entrance ${name} (${level}) is not exposed: ${unexposed}. Reach it with "davit open ${resource} ${name}"`;
    }),
    ...ports.map(({ name, protocols, exposePort, unexposed }) =>
      unexposed ? `port ${name} is not exposed: ${unexposed}` : `port ${name}: ${exposePort}/${protocols.join('+')}`,
    ),
  ];
}

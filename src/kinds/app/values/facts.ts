import type { AppRelease } from '../names.ts';

/** What an installed app's chart came to. Later runs and the checks of other apps read it. It holds no secret. */
export interface ChartFacts {
  name: string;
  rawName: string;
  owner: string;
  version: string;
  type: 'app' | 'middleware';
  namespace: string;
  /** Those that this App deploys. */
  releases: AppRelease[];
  /** It serves the apps of every owner. */
  isClusterWide: boolean;
  appRefs: string[];
  conflicts: string[];
  /** The installed apps that it cannot do without. */
  needs: { name: string; owner: string }[];
  entrances: { name: string; host: string; port: number }[];
  /** Absent if it has no folder. `hasHome` and `hasCommon` tie other apps to the same node. */
  storage?: { node: string; root: string; hasHome: boolean; hasCommon: boolean };
  accelerator?: string;
  /** A keyed hash of each setting that may not change. */
  fixedSettings: Record<string, string>;
}

/** Why an app cannot be installed. `message` goes on from the app's name. */
export interface Refusal {
  code: string;
  message: string;
  hint?: string;
}

export function describeApp({ name, owner }: { name: string; owner: string }): string {
  return `${owner}'s ${name}`;
}

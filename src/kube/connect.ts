import { Client } from './client.ts';
import { type ClusterChoice, resolveSettings } from './settings.ts';
import { Transport, type Timing } from './transport.ts';
import type { Kube } from './types.ts';

export interface ConnectOptions extends ClusterChoice {
  timing?: Partial<Timing>;
}

/** A client for the cluster that kubectl would use. Nothing is sent until its first request. */
export async function connect(options: ConnectOptions): Promise<Kube> {
  const settings = resolveSettings(options);
  return new Client(new Transport(settings, options.timing), settings.namespace, settings.impersonation);
}

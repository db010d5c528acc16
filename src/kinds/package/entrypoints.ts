import { DavitError } from '../../base/error.ts';
import { type ForwardOptions, forwardService } from '../../kube/service-forward.ts';
import type { Kube } from '../../kube/types.ts';
import type { Entrypoint } from '../../source/catalog/definition.ts';
import { listWords } from '../../spec/fields.ts';
import type { PackageRecord } from './ledger.ts';

export interface Forward {
  url: string;
  namespace: string;
  service: string;
  port: number;
}

/** By the name that it has, or else by its Service's. Without a name, all of them. */
export function entrypointsOf(record: PackageRecord, name: string | undefined): Entrypoint[] {
  const nameOf = (entrypoint: Entrypoint): string => entrypoint.name ?? entrypoint.serviceName;
  const found = record.entrypoints.filter((entrypoint) => name === undefined || nameOf(entrypoint) === name);
  if (found.length > 0) return found;
  const names = record.entrypoints.map(nameOf);
  throw new DavitError(
    'entrypoint-not-found',
    `${record.name} has no entrypoint${name === undefined ? '' : ` ${name}`}`,
    {
      hint: names.length > 0 ? `It has ${listWords(names, 'and')}.` : undefined,
    },
  );
}

async function findService(kube: Kube, record: PackageRecord, { serviceName }: Entrypoint, signal: AbortSignal) {
  const { name, targetNamespace: namespace, releases } = record;
  const prefixed = `${name}-${serviceName}`;
  // Another instance, or something else altogether, may have the plain name in a shared namespace.
  const own = record.place.namespace === record.namespace ? [prefixed, serviceName] : [serviceName, prefixed];
  const names = new Set([
    ...own,
    ...releases.map((release) => `${release.name}-${serviceName}`),
    ...releases.map((release) => release.name),
  ]);
  for (const candidate of names) {
    const service = await kube.get({ apiVersion: 'v1', kind: 'Service', namespace, name: candidate }, { signal });
    if (service) return service;
  }
  throw new DavitError(
    'entrypoint-not-found',
    `the namespace ${namespace} has no Service ${listWords([...names], 'or')}`,
  );
}

export async function forwardEntrypoint(
  kube: Kube,
  record: PackageRecord,
  entrypoint: Entrypoint,
  options: ForwardOptions,
): Promise<Forward> {
  const { port, localPort = port, scheme } = entrypoint;
  const service = await findService(kube, record, entrypoint, options.signal);
  const listening = await forwardService(kube, service, port, { ...options, preferredPort: localPort });
  return {
    url: `${scheme}://127.0.0.1:${listening}`,
    namespace: record.targetNamespace,
    service: service.metadata.name,
    port,
  };
}

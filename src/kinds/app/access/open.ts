import { DavitError } from '../../../base/error.ts';
import { type ForwardOptions, forwardService } from '../../../kube/service-forward.ts';
import type { Kube } from '../../../kube/types.ts';
import { listWords } from '../../../spec/fields.ts';
import type { Forward } from '../../package/entrypoints.ts';
import { referenceNotFound } from '../../references.ts';
import { openingName } from './notes.ts';
import type { AccessFacts, EntranceFacts } from './types.ts';

const firstUnprivilegedPort = 1024;

/** Without a name, the app's own entrances but for the shared ones. */
export function entrancesToOpen(app: string, { entrances }: AccessFacts, name: string | undefined): EntranceFacts[] {
  const found = entrances.filter((one) => (name === undefined ? !one.shared : openingName(one) === name));
  if (found.length > 0) return found;
  throw new DavitError('entrypoint-not-found', `${app} has no entrance${name === undefined ? '' : ` ${name}`}`, {
    hint: entrances.length > 0 ? `It has ${listWords(entrances.map(openingName), 'and')}.` : undefined,
  });
}

export async function forwardEntrance(kube: Kube, entrance: EntranceFacts, options: ForwardOptions): Promise<Forward> {
  const { namespace, service: name, port } = entrance;
  const service = await kube.get({ apiVersion: 'v1', kind: 'Service', namespace, name }, { signal: options.signal });
  if (!service) throw referenceNotFound(`the Service ${namespace}/${name}`);
  const preferredPort = port < firstUnprivilegedPort ? undefined : port;
  const listening = await forwardService(kube, service, port, { ...options, preferredPort });
  return { url: `http://127.0.0.1:${listening}`, namespace, service: name, port };
}

import { isObject, type Json, type JsonObject, mapsAt, valueAt } from '../../../base/json.ts';
import type { KubeObject } from '../../../kube/types.ts';
import type { Backend, Protocol } from './types.ts';

/** The pods behind a Service's port, and the port there. */
interface Target {
  selector: JsonObject;
  targetPort: Json;
}

export function findService(
  rendered: readonly KubeObject[] | undefined,
  { namespace, service }: Omit<Backend, 'port'>,
): KubeObject | undefined {
  return rendered?.find(
    ({ apiVersion, kind, metadata }) =>
      apiVersion === 'v1' && kind === 'Service' && metadata.name === service && metadata.namespace === namespace,
  );
}

/** Undefined if the chart does not render such a port, or its Service selects no pods. */
export function targetOf(
  rendered: readonly KubeObject[] | undefined,
  backend: Backend,
  protocol: Protocol,
): Target | undefined {
  const service = findService(rendered, backend);
  const selector = valueAt(service, 'spec', 'selector');
  const served = mapsAt(service, 'spec', 'ports').find(
    (entry) => entry.port === backend.port && (entry.protocol || 'TCP') === protocol,
  );
  if (!served || !isObject(selector) || Object.keys(selector).length === 0) return undefined;
  return { selector, targetPort: served.targetPort || backend.port };
}

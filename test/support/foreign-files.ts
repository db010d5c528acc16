import { createHash } from 'node:crypto';

export const shortHash = (text: string, digits: number): string =>
  createHash('sha256').update(text).digest('hex').slice(0, digits);

/** A Flux source. `metadata` is laid over the name `charts` in the namespace `shop`. */
export function fluxSource(kind: string, spec: object, metadata: object = {}): object {
  return {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind,
    metadata: { name: 'charts', namespace: 'shop', ...metadata },
    spec: { interval: '1h', ...spec },
  };
}

/** A HelmRelease's `chart`, from the source named `charts`. */
export function fluxChart(spec: object = {}, kind = 'HelmRepository'): object {
  return { spec: { chart: 'web', sourceRef: { kind, name: 'charts' }, ...spec } };
}

export function helmRelease(spec: object = {}, metadata: object = {}): object {
  return {
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name: 'web', namespace: 'shop', ...metadata },
    spec: { interval: '5m', chart: fluxChart(), ...spec },
  };
}

export function applicationGroup(applications: object[], name = 'shop'): object {
  const apiVersion = 'orkestra.azure.microsoft.com/v1alpha1';
  return { apiVersion, kind: 'ApplicationGroup', metadata: { name }, spec: { applications } };
}

/** One file that holds these documents, a line each. */
export function documents(...objects: object[]): string {
  return objects.map((object) => `--- ${JSON.stringify(object)}\n`).join('');
}

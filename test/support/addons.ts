import type { JsonObject } from '../../src/base/json.ts';
import { apiVersion } from '../../src/spec/fields.ts';

export function addon(name: string, spec: object, metadata: object = {}): JsonObject {
  return { apiVersion, kind: 'Addon', metadata: { name, ...metadata }, spec: { chart: { path: 'demo' }, ...spec } };
}

export function selector(key: string, operator: string, ...values: string[]): object {
  return { key, operator, values };
}

export function kubeBlocksAddon(spec: { helm?: object } = {}, metadata: object = {}): object {
  return {
    apiVersion: 'extensions.kubeblocks.io/v1alpha1',
    kind: 'Addon',
    metadata: { name: 'db', ...metadata },
    spec: { type: 'Helm', ...spec, helm: { chartLocationURL: 'https://charts.example/db-1.0.0.tgz', ...spec.helm } },
  };
}

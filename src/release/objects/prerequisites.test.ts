import fc from 'fast-check';
import { expect, it } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { compareKinds, INSTALL_ORDER } from '../../chart/manifest.ts';
import { ApiError } from '../../kube/errors.ts';
import { prerequisitesOf } from './prerequisites.ts';
import { inWaves } from './waves.ts';

function target(kind, name = 'web', role = 'object') {
  const ref = { apiVersion: 'v1', kind, namespace: 'shop', name };
  return { key: `${kind}/${name}`, ref, role, object: { apiVersion: 'v1', kind, metadata: { name } } };
}

const others = ['ServiceAccount', 'ConfigMap', 'Service', 'ResourceQuota', 'Role'].map((kind) => target(kind));
const webhook = (service) => `failed calling webhook "w": Post "https://${service}.shop.svc:443/"`;

it.each([
  [403, 'pods "web" is forbidden: serviceaccount "web" not found', {}, ['ServiceAccount/web']],
  [403, 'pods "web" is forbidden: no PriorityClass with name high was found', {}, undefined],
  [403, 'pods "web" is forbidden: no PriorityClass with name high was found', { events: ['hooks'] }, ['hooks']],
  [403, 'pods "web" is forbidden: exceeded quota: web', {}, ['ResourceQuota/web']],
  [403, 'pods "web" is forbidden: User "u" cannot patch resource "pods"', { events: ['hooks'] }, undefined],
  [422, 'Pod "web" is invalid: volumeMounts[0].name: Not found: "web"', { events: ['hooks'] }, undefined],
  [500, webhook('web'), {}, ['ConfigMap/web', 'Service/web']],
  [500, webhook('other'), {}, undefined],
  [500, webhook('other'), { hasBegun: true }, ['turn']],
])('%i %s, with %j, waits for %j', (code, message, situation, needs) => {
  const pending = { targets: others, all: others, events: [], hasBegun: false, ...situation };
  expect(prerequisitesOf(new ApiError('apply', { code, message }), target('Pod'), pending)?.needs).toEqual(needs);
});

it('applies every object once, after the kinds that it needs', () => {
  const needs = {
    Pod: [
      'Namespace',
      'ServiceAccount',
      'Secret',
      'ConfigMap',
      'PersistentVolumeClaim',
      'RoleBinding',
      'Service',
      'LimitRange',
    ],
    RoleBinding: ['Role', 'ClusterRole'],
    PersistentVolumeClaim: ['StorageClass', 'PersistentVolume'],
    ValidatingWebhookConfiguration: ['Deployment', 'Ingress'],
    Widget: ['CustomResourceDefinition', 'ValidatingWebhookConfiguration', 'Gadget'],
  };
  const property = fc.property(fc.shuffledSubarray([...INSTALL_ORDER, 'Gadget', 'Widget']), (kinds) => {
    const waves = inWaves(kinds.map((kind) => ({ target: target(kind) }))).map((wave) =>
      wave.map((item) => item.target.ref.kind),
    );
    expect(waves.flat().sort(compareKinds)).toEqual(kinds.toSorted(compareKinds));
    const waveOf = (kind) => waves.findIndex((wave) => wave.includes(kind));
    for (const kind of kinds) for (const needed of needs[kind] ?? []) expect(waveOf(needed)).toBeLessThan(waveOf(kind));
  });
  fc.assert(property, seeded(100));
});

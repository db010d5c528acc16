import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { addon, selector } from '../../../test/support/addons.ts';
import { seeded } from '../../../test/support/chart-builder.ts';
import { parseResource } from '../../spec/resources.ts';
import { isInRange } from './kubeblocks.ts';
import { laySettings, unmappedSettings } from './mapping.ts';
import { canonicalQuantity } from './quantity.ts';
import { chooseSettings, factsOf, unmetRequirements } from './selectors.ts';
import { isSwitchedOn } from './state.ts';

const parsed = (spec, metadata?) => parseResource(addon('web', spec, metadata));
const eks = factsOf('v1.29.4-eks-036c24b', 'aws', '1.29+');

describe('selectors', () => {
  it.each([
    ['KubeGitVersion', 'Contains', ['gke', 'eks'], true],
    ['KubeGitVersion', 'Contains', ['EKS'], false],
    ['KubeGitVersion', 'DoesNotContain', ['gke', 'eks'], false],
    ['KubeGitVersion', 'DoesNotContain', ['gke'], true],
    ['KubeGitVersion', 'MatchRegex', ['29\\.\\d-(?i)EKS'], true],
    ['KubeVersion', 'MatchRegex', ['^1\\.29\\+$'], true],
    ['KubeVersion', 'DoesNotMatchRegex', ['^v', '^1\\.2[0-8]'], true],
    ['KubeProvider', 'Contains', ['aws'], true],
    ['KubeProvider', 'Contains', [], false],
    ['KubeProvider', 'MatchRegex', [], false],
    ['KubeProvider', 'DoesNotContain', [], true],
    ['KubeProvider', 'DoesNotMatchRegex', [], true],
  ])('%s %s %j is %s on EKS', (key, operator, values, holds) => {
    expect(unmetRequirements(parsed({ requirements: [{ key, operator, values }] }), eks) === undefined).toBe(holds);
  });

  it('names what is unmet, unless the annotation waives it', () => {
    const spec = {
      requirements: [selector('KubeVersion', 'Contains', '1.'), selector('KubeProvider', 'Contains', 'gcp', 'azure')],
    };
    const skipping = (value) => parsed(spec, { annotations: { 'davit.dev/skip-requirements': value } });
    expect(unmetRequirements(skipping('false'), eks)).toBe('KubeProvider is "aws", and must contain gcp or azure');
    expect(unmetRequirements(skipping('true'), eks)).toBeUndefined();
  });

  it('picks the first profile whose selectors all hold, before any without selectors', () => {
    const onAws = selector('KubeProvider', 'Contains', 'aws');
    const profiles = [
      { name: 'plain', settings: { replicas: 1 } },
      { name: 'half', selectors: [onAws, selector('KubeGitVersion', 'Contains', 'gke')] },
      { name: 'aws', selectors: [onAws], settings: { replicas: 3 } },
      { name: 'later', selectors: [onAws] },
    ];
    expect(chooseSettings(parsed({ profiles }).spec, eks)).toEqual({ profile: 'aws', settings: { replicas: 3 } });
    expect(chooseSettings(parsed({ profiles }).spec, factsOf('v1.30.0')).profile).toBe('plain');
    const settings = { limits: { cpu: 1 } };
    expect(chooseSettings(parsed({ profiles, settings }).spec, eks)).toEqual({ settings });
  });
});

it.each([
  [{ enabled: true }, false, 'unmet', true],
  [{ enabled: false, autoInstall: true }, true, undefined, false],
  [{ autoInstall: true }, false, undefined, true],
  [{ autoInstall: true }, false, 'unmet', false],
  [{ autoInstall: true }, true, 'unmet', true],
  [{}, false, undefined, false],
  [{}, true, undefined, true],
])('%j, running: %s, requirements: %s, is on: %s', (spec, isRunning, unmet, isOn) => {
  expect(isSwitchedOn(parsed(spec).spec, isRunning, unmet)).toBe(isOn);
});

describe('mapping', () => {
  const valuesOf = (fields) => {
    const { spec } = parsed(fields);
    return laySettings(spec.values, spec, spec.settings ?? {});
  };

  it('writes each setting with its type, and text as it is', () => {
    const settings = {
      replicas: 0,
      persistence: false,
      storageClass: 'a,b={c}',
      storage: '1.5Gi',
      requests: { cpu: 0.5, memory: '1024Mi' },
      limits: { cpu: '1000m' },
      extras: [{ name: 'side', storageClass: '-', limits: { memory: '1Gi' } }],
    };
    const mapping = {
      replicas: 'count',
      persistence: 'disk.on',
      storageClass: 'classes[0].driver',
      storage: 'disk.size',
      requests: { cpu: 'cpu\\.min', memory: 'ram' },
      limits: { cpu: 'max' },
      extras: [{ name: 'side', storageClass: 'side.class', limits: { memory: 'side.ram' } }],
    };
    expect(valuesOf({ settings, mapping })).toEqual({
      count: 0n,
      disk: { on: false, size: '1536Mi' },
      classes: [{ driver: 'a,b={c}' }],
      'cpu.min': '500m',
      ram: '1Gi',
      max: 1n,
      side: { class: null, ram: '1Gi' },
    });
  });

  it('lays setJson, tolerations, set, settings and extras over the values, in that order', () => {
    const values = valuesOf({
      values: { a: 'values', b: 'values' },
      setJson: ['b="json",c="json"'],
      set: ['c[0].value=set,d=set,e=set'],
      settings: {
        tolerations: [{ key: 'k', value: 'mapped' }],
        replicas: 2,
        storageClass: 'main',
        extras: [{ name: 'x', storageClass: 'extra' }],
      },
      mapping: { tolerations: 'c', replicas: 'e', storageClass: 'f', extras: [{ name: 'x', storageClass: 'f' }] },
    });
    expect(values).toEqual({ a: 'values', b: 'json', c: [{ key: 'k', value: 'set' }], d: 'set', e: 2n, f: 'extra' });
  });

  it('passes over, and names, the settings that have no path', () => {
    const settings = { requests: { cpu: 1, memory: '1Gi' }, extras: [{ name: 'lone', replicas: 1 }] };
    const mapping = { requests: { cpu: 'cpu' } };
    expect(valuesOf({ settings, mapping })).toEqual({ cpu: 1n });
    expect(unmappedSettings(settings, mapping)).toEqual(['requests.memory', 'replicas of lone']);
  });
});

it('a canonical quantity stays as it is', () => {
  const units = fc.constantFrom('', 'm', 'k', 'G', 'Ki', 'Gi', 'e2', 'E-4');
  const property = fc.property(fc.nat(5000), fc.nat(999), units, (whole, fraction, unit) => {
    const once = canonicalQuantity(`${whole}.${fraction}${unit}`);
    expect(once).not.toContain('.');
    expect(canonicalQuantity(once)).toBe(once);
  });
  fc.assert(property, seeded(300));
});

it.each([
  ['1.0.2', '>=1.0.0', true],
  ['0.9.5', '>=1.0.0', false],
  ['1.1.0-beta.3', '>=1.0.0', true],
  ['0.8.0-beta.1', '<0.8.0 || >=2', true],
  ['0.7.3', '>=0.7.0-0, <0.8.0-0', true],
  ['0.8.0-alpha.1', '>=0.7.0-0, <0.8.0-0', false],
])('KubeBlocks %s in %s is %s', (version, range, holds) => {
  expect(isInRange(version, range)).toBe(holds);
});

it.each([
  [{ requirements: [selector('KubeVersion', 'MatchRegex', '(')] }, 'spec.requirements[0].values must all be RE2'],
  [{ mapping: { replicas: 'a=b' } }, 'spec.mapping.replicas must be a path'],
  [{ settings: { storage: '1 GB' } }, 'spec.settings.storage must be a quantity'],
  [{ settings: { extras: [{ name: 'a' }, { name: 'a' }] } }, 'spec.settings.extras must each have another name'],
  [{ set: ['password=a,b'] }, 'spec.set[0] is not in the syntax of --set: the key after password has no value'],
  [{ valuesUrls: ['values.yaml'] }, 'spec.valuesUrls[0] must be an http or https URL'],
  [{ kubeBlocks: { version: 'new' } }, 'spec.kubeBlocks.version must be a range'],
])('%j is refused', (spec, fault) => {
  expect(() => parsed(spec)).toThrow(fault);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/chart-builder.ts';
import { importText } from '../../../test/support/import-text.ts';
import { parseDefinition } from '../../source/catalog/definition.ts';
import { newestFirst } from '../../source/catalog/versions.ts';
import { queryPath } from './json-path.ts';
import { completeSettings } from './settings.ts';
import { fillTemplate } from './value-template.ts';

test('any text comes through a template as it is', () => {
  const parts = fc.constantFrom('"', '\\', '\n', '<no value>', '{{ . }}', '","x":"', 'é', '🚢', 'a');
  const texts = fc.array(parts).map((all) => all.join(''));
  const template =
    '{"a": "x\\"{{- . -}} ", "b": "{{ . | base64 }}", "c": {{ if eq . "" }}false{{ else }}true{{ end }}}';
  fc.assert(
    fc.property(texts, (text) => {
      expect(fillTemplate(template, text)).toEqual({
        a: `x"${text}`,
        b: Buffer.from(text).toString('base64'),
        c: text !== '',
      });
    }),
    seeded(100),
  );
  expect(fillTemplate('[{{ . }}]', '1, 2')).toEqual(['1, 2']);
});

test('settings get their defaults and one spelling, and all faults are told at once', () => {
  const valueDefinitions = {
    size: { type: 'number', defaultValue: '+07', constraints: { max: 9 } },
    tls: { type: 'boolean' },
    user: { type: 'text', constraints: { required: true, pattern: '^u' } },
  };
  const definition = parseDefinition({ name: 'p', valueDefinitions }, 'v1', 'f');
  const complete = (given: Record<string, string>) =>
    [...completeSettings(definition, new Map(Object.entries(given).map(([name, text]) => [name, { text }])))].map(
      ([, { text }]) => text,
    );
  expect(complete({ tls: 'T', user: 'u1' })).toEqual(['7', 'true', 'u1']);
  expect(() => complete({ size: '10', tsl: '1' })).toThrow(
    'p v1: tsl is not one of its settings (did you mean tls?); size must be at most 9; user is required',
  );
  expect(() => complete({ user: 'x' })).toThrow('user must match ^u');
});

test('paths pick values with their types, and builds are ordered as numbers', () => {
  const object = {
    a: {
      'b.c': [
        { name: 'x', port: 1 },
        { name: 'y', port: 2 },
      ],
    },
  };
  expect(queryPath(object, '{ $.a.b\\.c[?(@.name=="y")].port }')).toEqual([2]);
  expect(queryPath(object, "{.a['b.c'][*].name}")).toEqual(['x', 'y']);
  expect(newestFirst(['v1.0.0+9', 'v1.0.0', 'v1.0.0+10'])).toEqual(['v1.0.0+10', 'v1.0.0+9', 'v1.0.0']);
});

test("Glasskube's resources convert, and a reference to another namespace is refused", async () => {
  const head = (kind: string, metadata: string) =>
    `---\napiVersion: packages.glasskube.dev/v1alpha1\nkind: ${kind}\nmetadata: {${metadata}}\n`;
  const values = 'values: {a: {value: "1"}, b: {valueFrom: {secretRef: {namespace: shop, name: s, key: k}}}}';
  const spec = `spec: {packageInfo: {name: web, version: v1.0.0+1, repositoryName: main}, ${values}}\n`;
  const repository = `${head('PackageRepository', 'name: main')}spec: {url: "http://127.0.0.1:1"}\n`;
  const { written, faults } = await importText(repository + head('ClusterPackage', 'name: web') + spec);
  expect(faults).toEqual([]);
  expect(written).toMatchObject([
    { kind: 'Catalog', metadata: { name: 'main', namespace: 'glasskube-system' } },
    {
      kind: 'Package',
      metadata: { name: 'web', namespace: 'shop' },
      spec: {
        catalog: { url: 'http://127.0.0.1:1' },
        settings: { a: '1' },
        settingsFrom: [{ name: 'b', secret: 's', key: 'k' }],
      },
    },
  ]);
  expect((await importText(head('Package', 'name: a, namespace: other') + spec)).faults.join()).toContain(
    'only from its own namespace',
  );
});

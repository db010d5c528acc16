import { expect, test } from 'vitest';
import { sourceFromArgument } from './argument.ts';

const registry = { repository: 'oci://host:5000/team', name: 'web' };

test.each([
  ['src/source', {}, { path: 'src/source' }],
  ['./absent', {}, { path: './absent' }],
  ['src', { repository: 'https://host' }, { repository: 'https://host', name: 'src' }],
  ['bitnami/redis', { version: ' ^1 ' }, { repository: '@bitnami', name: 'redis', version: '^1' }],
  ['https://host/web.tgz', { version: '1' }, { url: 'https://host/web.tgz' }],
  ['oci://host:5000/web', {}, { repository: 'oci://host:5000', name: 'web' }],
  ['oci://host:5000/team/web:1.0.0', { version: '1.0.0' }, { ...registry, version: '1.0.0' }],
  ['oci://host:5000/team/web@sha256:ab', {}, { ...registry, version: 'sha256:ab' }],
  ['oci://host:5000/team/web@sha256:ab', { version: '1.0.0' }, { ...registry, version: '1.0.0@sha256:ab' }],
])('%s with %j', (argument, flags, source) => {
  expect(sourceFromArgument(argument, flags)).toEqual(source);
});

test.each([
  ['absent', 'there is no chart at "absent"'],
  ['oci://host', 'does not name a chart'],
  ['oci://host/web:1.0.0', '2.0.0 is not 1.0.0'],
])('%s is refused', (argument, message) => {
  expect(() => sourceFromArgument(argument, { version: '2.0.0' })).toThrow(message);
});

import { expect, test } from 'vitest';
import { parseResource } from './resources.ts';

const chart = { repository: 'https://charts.example', name: 'web' };
const inImage = { image: 'charts:1', path: '/charts/web' };
const git = 'https://git.example/charts';
const parse = (kind, spec) => parseResource({ apiVersion: 'davit.dev/v1alpha1', kind, metadata: { name: 'a' }, spec });

test.each([
  [{ job: {} }, 'spec.job goes with `runner: job`'],
  [{ chart: inImage }, 'spec.chart.image needs `runner: job`'],
  [{ runner: 'job', chart: { image: 'charts:1' } }, 'spec.chart.path must be an absolute path'],
  [{ runner: 'job', chart: { ...inImage, verify: { keyring: 'k' } } }, 'spec.chart.verify goes with'],
  [{ runner: 'job', job: { retries: -1 } }, 'spec.job.retries'],
])('%j is refused', (spec, message) => {
  expect(() => parse('Release', { chart, ...spec })).toThrow(message);
});

test.each([
  ['chart.path', { chart: { path: './web' } }],
  ['chart.url', { chart: { url: 'https://charts.example/web.tgz' } }],
  ['chart.verify', { chart: { ...chart, verify: { keyring: 'k' } } }],
  ['chart.repository', { chart: { ...chart, repository: '@stable' } }],
  ['chart.repository', { chart: { ...chart, repository: 'https://me:pw@charts.example' } }],
  ['chart.git', { chart: { git } }],
  ['chart.git', { chart: { git: 'git@git.example:charts', ref: 'main' } }],
  ['chart.ref', { chart: { git, ref: 'v1.2.0' } }],
  ['readiness', { readiness: [{ kind: 'Widget', ignore: true }] }],
  ['recreate', { recreate: ['Job/migrate'] }],
  ['deleteData', { deleteData: true }],
])('Flux is refused %s', (field, spec) => {
  expect(() => parse('Release', { chart, runner: 'flux', ...spec })).toThrow(
    `spec.${field} cannot go with \`runner: flux\``,
  );
});

test.each([
  [{ runner: 'flux' }, 'runner cannot be flux in a Stack'],
  [{ runner: 'job', chart: inImage }, 'chart.image cannot be in a Stack'],
  [{ runner: 'job', subcharts: [{ name: 'db' }] }, 'subcharts cannot go with `runner: job`'],
])('the member %j is refused', (member, message) => {
  expect(() => parse('Stack', { releases: [{ name: 'web', chart, ...member }] })).toThrow(message);
});

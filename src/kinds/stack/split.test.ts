import { describe, expect, it } from 'vitest';
import { chartOf, chartYaml, under } from '../../../test/support/chart-builder.ts';
import { renderChart } from '../../chart/render.ts';
import { divide } from './split.ts';

const map = (name, annotations = {}) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, annotations } });
const subchart = (name, files = {}) =>
  under(`charts/${name}`, { 'Chart.yaml': chartYaml(name), 'templates/a.yaml': map(name), ...files });

function split(files, fields = {}, given = {}) {
  const desired = { name: 'shop', namespace: 'shop', chart: chartOf(files), values: {}, ...given };
  const parts = divide({ subcharts: [], ...fields }, desired, renderChart(desired.chart, desired));
  return Object.fromEntries(parts.map(({ desired }) => [desired.name, { ...desired, ...desired.transform.apply() }]));
}

const namesIn = ({ documents }) => documents.map(({ object }) => object.metadata.name);

describe('dividing a render', () => {
  it("gives a subchart its hooks, its CRDs and its own subcharts' objects", () => {
    const own = {
      'templates/hook.yaml': map('hook', { 'helm.sh/hook': 'pre-install' }),
      'crds/a.yaml': '# é\n',
      ...subchart('inner'),
    };
    const parts = split({ ...subchart('db', own), 'templates/NOTES.txt': 'hello' });
    expect(namesIn(parts['shop-db']).sort()).toEqual(['db', 'inner']);
    expect(parts['shop-db']).toMatchObject({ hooks: [{ name: 'hook' }], crds: [{ text: '# é\n' }], notes: '' });
    expect(parts.shop).toMatchObject({ documents: [], hooks: [], crds: [], notes: 'hello' });
  });

  it('gives an object that two charts render to one of them', () => {
    const parts = split({ ...subchart('db'), 'templates/a.yaml': map('db') });
    expect(Object.values(parts).flatMap(namesIn)).toEqual(['db']);
  });

  it("tells each record which of the subchart's values are secret", () => {
    const values = { db: { password: 'a' }, global: { token: 'b' }, own: 'c' };
    const { 'shop-db': db } = split(
      subchart('db'),
      {},
      { values, secretPaths: [['db', 'password'], ['global', 'token'], ['own']] },
    );
    expect([db.values, db.secretPaths]).toEqual([
      { password: 'a', global: { token: 'b' } },
      [['password'], ['global', 'token']],
    ]);
  });

  it('cleans a name, and warns of a subchart that the chart does not have', () => {
    const parts = split(subchart('My_DB'), { subchartPrefix: '0a1b', subcharts: [{ name: 'My_D', dependsOn: [] }] });
    expect(Object.keys(parts)).toEqual(['0a1b-my-db', 'shop']);
    expect(parts.shop.warnings).toEqual(['the chart has no subchart My_D; did you mean My_DB?']);
  });

  it.each([
    [{ subcharts: [{ name: 'db', dependsOn: ['nope'] }] }, 'db depends on nope'],
    [{ subcharts: [{ name: 'db', dependsOn: ['db'] }] }, 'cycle: db -> db'],
    [{ subchartPrefix: 'x'.repeat(52) }, 'is longer than 53 characters'],
  ])('refuses %j', (fields, message) => {
    expect(() => split(subchart('db'), fields)).toThrow(message);
  });
});

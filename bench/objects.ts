import assert from 'node:assert/strict';
import { textAt } from '../src/base/json.ts';
import { apiVersion } from '../src/spec/fields.ts';
import { type Measured, type SuiteOptions } from './support/figures.ts';
import { measureGrowth } from './support/growth.ts';
import { verifyDeployed, verifyRemoved } from './support/verify.ts';
import type { Cost, Workbench } from './support/workbench.ts';

/** Five objects for each unit, of the kinds that charts mostly hold. */
export const units = `{{- range $index := until (int .Values.units) }}
{{- $meta := dict "name" (printf "unit-%d" $index) "labels" (dict "edition" $.Values.edition) | toJson }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {{ $meta }}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {{ $meta }}, data: {edition: {{ $.Values.edition }}}}
---
{apiVersion: v1, kind: Secret, metadata: {{ $meta }}, stringData: {token: {{ printf "%s-%d" $.Values.edition $index | sha1sum | quote }}}}
---
{apiVersion: v1, kind: Service, metadata: {{ $meta }}, spec: {clusterIP: None, selector: {unit: "{{ $index }}"}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ $meta }}
spec:
  replicas: 0
  selector: {matchLabels: {unit: "{{ $index }}"}}
  template:
    metadata: {labels: {unit: "{{ $index }}"}}
    spec:
      serviceAccountName: unit-{{ $index }}
      containers:
        - {name: main, image: nginx, envFrom: [{configMapRef: {name: unit-{{ $index }}}}, {secretRef: {name: unit-{{ $index }}}}]}
{{- end }}
`;

async function measureLife(bench: Workbench, count: number): Promise<Record<string, Cost>> {
  const namespace = `objects-${count}`;
  const path = bench.writeFolder('many', {
    'Chart.yaml': 'apiVersion: v2\nname: many\nversion: 1.0.0\n',
    'templates/units.yaml': units,
  });
  const declared = (command: string, edition: string): Promise<Cost> => {
    const spec = { chart: { path }, values: { units: count / 5, edition } };
    const file = bench.write('many.yaml', [
      { apiVersion, kind: 'Release', metadata: { name: 'many', namespace }, spec },
    ]);
    return bench.measureDavit([command, '-f', file]);
  };
  const verify = async (revision: number, edition: string) => {
    const objects = await verifyDeployed(bench.kube, { namespace, releases: 1, revision });
    assert.equal(objects.filter((object) => textAt(object, 'metadata', 'labels', 'edition') === edition).length, count);
    return objects;
  };
  const costs: Record<string, Cost> = {};
  costs.Install = await declared('apply', 'first');
  await verify(1, 'first');
  costs['No change'] = await declared('apply', 'first');
  const plan = await declared('plan', 'second');
  assert(plan.stdout.includes(`unit-${count / 5 - 1}`));
  costs['Plan an upgrade'] = plan;
  costs.Upgrade = await declared('apply', 'second');
  await verify(2, 'second');
  costs['Roll back'] = await bench.measureDavit(['rollback', 'many', '1', '-n', namespace, '--wait']);
  const objects = await verify(3, 'first');
  costs.Uninstall = await bench.measureDavit(['uninstall', 'many', '-n', namespace, '--wait']);
  await verifyRemoved(bench.kube, namespace, objects);
  return costs;
}

/** One release with ten times as many objects as another. */
export function benchObjects({ sized }: SuiteOptions): Promise<Measured> {
  return measureGrowth('objects', { warmUp: 5, size: sized(200) }, measureLife);
}

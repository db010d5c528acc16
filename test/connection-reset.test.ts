import { expect, it } from 'vitest';
import { davit, succeed, uniqueName, writeChart } from './support/cluster.ts';

/** These make glibc abort on a use after free, which it otherwise notices only now and then. */
const strictHeap = { MALLOC_PERTURB_: '165', GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0' };

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: main, image: "web:{{ .Values.tag }}"}]}
`;

it('ends its watches from within their own events without corrupting the heap', async () => {
  const path = writeChart({ 'templates/deployment.yaml': deployment });
  const namespace = uniqueName('resets');
  for (let tag = 1; tag <= 8; tag++) {
    const releases = ['a', 'b', 'c', 'd', 'e', 'f'].map((name) => ({
      apiVersion: 'davit.dev/v1alpha1',
      kind: 'Release',
      metadata: { name, namespace },
      spec: { chart: { path }, values: { tag } },
    }));
    const input = releases.map((release) => JSON.stringify(release)).join('\n---\n');
    expect(await succeed(davit(['apply', '-f', '-'], { input, env: strictHeap }))).toMatch(
      `f     ${namespace}  ${tag} `,
    );
  }
});

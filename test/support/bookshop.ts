import { chartYaml, under } from './chart-builder.ts';
import type { Files } from './cluster.ts';

const server = `{{- define "common.server" -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data: {text: "{{ .Values.global.edition }} {{ .Values.page }}", release: {{ .Release.Name }}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Chart.Name }}}
spec: {selector: {app: {{ .Chart.Name }}}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Chart.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Chart.Name }}}}
  template:
    metadata: {labels: {app: {{ .Chart.Name }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {{ .Values.global.image }}
          command: [sh, -c, 'mkdir -p /www && echo "{{ .Values.global.edition }} {{ .Values.page }}" > /www/index.html && exec httpd -f -p 8080 -h /www']
          readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
{{- end }}`;

function service(name: string): Files {
  return under(`charts/${name}`, {
    'Chart.yaml': chartYaml(name),
    'values.yaml': `page: ${name}\n`,
    'templates/server.yaml': '{{ include "common.server" . }}',
  });
}

const dependencies = [
  { name: 'common' },
  { name: 'details' },
  { name: 'reviews' },
  { name: 'stars', alias: 'ratings' },
  { name: 'adverts', condition: 'adverts.enabled' },
];

/** An umbrella chart shaped like Istio's bookinfo, with a library, an alias, a disabled subchart and parent defaults. */
export const bookshop: Files = {
  'Chart.yaml': chartYaml('productpage', {
    dependencies: dependencies.map((entry) => ({ ...entry, version: '1.0.0' })),
  }),
  'values.yaml': JSON.stringify({
    page: 'front',
    global: { edition: 'first', image: 'web:1' },
    details: { page: 'set by the parent' },
    adverts: { enabled: false },
  }),
  'templates/server.yaml': '{{ include "common.server" . }}',
  ...under('charts/common', {
    'Chart.yaml': chartYaml('common', { type: 'library' }),
    'templates/_server.tpl': server,
  }),
  ...service('details'),
  ...service('reviews'),
  ...service('stars'),
  ...service('adverts'),
};

/** ratings, then reviews, then details. The last waits through a subchart that is disabled. */
export const bookshopOrder = [
  { name: 'details', dependsOn: ['adverts'] },
  { name: 'adverts', dependsOn: ['reviews'] },
  { name: 'reviews', dependsOn: ['ratings'] },
];

// What the soak's resources install. All charts have one template, whose objects are named after the release.
import { under } from '../../test/support/chart-builder.ts';
import type { Files } from '../../test/support/helm-oracle.ts';

export const versions = ['1.0.0', '2.0.0'] as const;
export const watchedType = { apiVersion: 'soak.example/v1', kind: 'Widget' };
/** Where the package that every Package depends on goes. */
export const baseNamespace = 'base';

const template = `
{{- $name := .Release.Name }}
{{- $fault := .Values.fault | default "" }}
{{- if eq $fault "render" }}{{ fail "this edit does not render" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data:
  text: {{ .Values.text | quote }}
  note: {{ .Values.note | default (.Values.olaresEnv).NOTE | quote }}
  version: {{ .Chart.Version | quote }}
  {{- with .Values.postgres }}
  database: {{ .databases.main | quote }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
data:
  password: {{ ((lookup "v1" "Secret" .Release.Namespace $name).data).password | default (randAlphaNum 20 | b64enc) | quote }}
  {{- with .Values.postgres }}
  postgres: {{ pick . "host" "port" "username" "password" | toJson | b64enc | quote }}
  {{- end }}
{{- range $suffix := compact (list "data" (ternary "cache" "" (eq .Values.part "cache"))) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $name }}-{{ $suffix }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-{{ .Values.part }}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{name: http, port: {{ ternary 99999 80 (eq $fault "refused") }}, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      {{- if eq $fault "unready" }}
      annotations: {sandbox.davit.dev/never-ready: "true"}
      {{- end }}
    spec:
      containers: [{name: web, image: "web:{{ .Chart.Version }}", ports: [{containerPort: 8080}]}]
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: {{ $name }}-data}}
        - {name: password, secret: {secretName: {{ $name }}}}
{{- if or (eq .Values.part "hook") (eq $fault "hook") }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-migrate
  annotations:
    helm.sh/hook: pre-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    sandbox.davit.dev/run-time: 1s
    {{- if eq $fault "hook" }}
    sandbox.davit.dev/exit-code: "1"
    {{- end }}
spec: {restartPolicy: Never, containers: [{name: run, image: "run:1"}]}
{{- end }}
`;

export function chartFiles(name: string, version: string): Files {
  return {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
    'values.yaml': 'text: none\npart: plain\n',
    'templates/all.yaml': template,
  };
}

/** What each app asks of the Platform, beside a public entrance. */
const appNeeds = {
  notes: {
    middleware: { postgres: { username: 'notes', databases: [{ name: 'main' }] } },
    options: { oidc: { enabled: true, entranceName: 'web', redirectUri: '/callback' } },
  },
  board: {
    middleware: { redis: { namespace: 'main' } },
    ports: [{ name: 'raw', host: 'board', port: 80, protocol: 'tcp' }],
  },
};

function appFiles(name: string, version: string, needs: object): Files {
  const manifest = {
    'olaresManifest.version': '0.12.0',
    'olaresManifest.type': 'app',
    apiVersion: 'v3',
    metadata: { name, title: name, version },
    entrances: [{ name: 'web', host: name, port: 80, authLevel: 'public' }],
    envs: [{ envName: 'NOTE', type: 'string', default: 'none', editable: true }],
    ...needs,
  };
  return { ...chartFiles(name, version), 'OlaresManifest.yaml': JSON.stringify(manifest, null, 1) };
}

/** `shop` has a chart, a component of its own, and a dependency that all its instances share. */
function catalogFiles(repositoryUrl: string): Files {
  const manifests = [{ url: 'manifest.yaml' }];
  const packages: Record<string, (version: string) => object> = {
    base: () => ({ defaultNamespace: baseNamespace, manifests }),
    cache: () => ({ scope: 'Namespaced', manifests }),
    shop: (chartVersion) => ({
      scope: 'Namespaced',
      helm: { repositoryUrl, chartName: 'web', chartVersion },
      components: [{ name: 'cache' }],
      dependencies: [{ name: 'base' }],
    }),
  };
  const files: Record<string, string> = {
    'index.yaml': JSON.stringify({ packages: Object.keys(packages).map((name) => ({ name })) }),
  };
  for (const [name, definition] of Object.entries(packages)) {
    const listed = versions.map((version) => ({ version: `v${version}` }));
    files[`${name}/versions.yaml`] = JSON.stringify({ latestVersion: listed.at(-1)?.version, versions: listed });
    for (const version of versions) {
      files[`${name}/v${version}/package.yaml`] = JSON.stringify({ name, ...definition(version) });
      files[`${name}/v${version}/manifest.yaml`] = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n';
    }
  }
  return files;
}

/** The controller's `--chart-root`. Each thing is in a folder `NAME-VERSION`. */
export function chartRootFiles(repositoryUrl: string): Files {
  const [group, version] = watchedType.apiVersion.split('/');
  const files: Files = {
    'watches.yaml': JSON.stringify([{ group, version, kind: watchedType.kind, chart: `web-${versions[0]}` }]),
  };
  for (const version of versions) {
    Object.assign(files, under(`web-${version}`, chartFiles('web', version)));
    Object.assign(files, under(`catalog-${version}`, catalogFiles(repositoryUrl)));
    for (const [name, needs] of Object.entries(appNeeds))
      Object.assign(files, under(`${name}-${version}`, appFiles(name, version, needs)));
  }
  return files;
}

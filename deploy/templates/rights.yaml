{{- define "davit.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "davit.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .roleKind }}, name: {{ .role | default .name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .root.Release.Name | quote }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{- $name := printf "%s:%s" .Release.Name .Release.Namespace }}
{{- $lease := printf "%s:lease" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "davit.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels: {{- include "davit.labels" . | nindent 4 }}
rules:
  # Finalizers and status.
  - apiGroups: [davit.dev]
    resources: ["*"]
    verbs: [get, patch]
  # Whatever a release reads or writes goes through its own service account.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  # A chart may hold any kind, and drift is noticed by watching it.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create, patch]
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- include "davit.binding" (dict "root" . "name" $name "roleKind" "ClusterRole" "namespace" .Values.tenantNamespace) }}
{{- if .Values.rbac.clusterAdmin }}
{{- include "davit.binding" (dict "root" . "name" (print $name ":admin") "roleKind" "ClusterRole" "role" "cluster-admin") }}
{{- end }}
{{- if .Values.rbac.apps }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ print $name ":apps" | quote }}
  labels: {{- include "davit.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch, delete]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  - apiGroups: [traefik.io, cert-manager.io]
    resources: [ingressroutes, middlewares, serverstransports, certificates]
    verbs: [get, create, patch, delete]
  # Providers and raw ports. Nobody may grant a path that they do not hold.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: [get, create, patch, delete]
  # A caller is bound to a provider's role before that provider is installed.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [bind]
  - nonResourceURLs: ["*"]
    verbs: ["*"]
{{- include "davit.binding" (dict "root" . "name" (print $name ":apps") "roleKind" "ClusterRole") }}
{{- include "davit.binding" (dict "root" . "name" (print $name ":apps-admin") "roleKind" "ClusterRole" "role" "admin") }}
{{- end }}
{{- if .Values.leaderElection }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $lease | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "davit.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
{{- include "davit.binding" (dict "root" . "name" $lease "roleKind" "Role" "namespace" .Release.Namespace) }}
{{- end }}

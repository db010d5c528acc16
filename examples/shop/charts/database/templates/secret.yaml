{{- /* The data is locked with the first password, so an upgrade keeps it. */ -}}
{{- $existing := lookup "v1" "Secret" .Release.Namespace .Release.Name -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $existing }}

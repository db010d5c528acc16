{{- with .Values.watches }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "davit.metadata" $ | nindent 2 }}
data:
  watches.yaml: {{ toYaml . | quote }}
{{- end }}

{{- if .Values.metrics.service }}
apiVersion: v1
kind: Service
metadata: {{- include "davit.metadata" . | nindent 2 }}
spec:
  # Each pod has figures of its own, so there is nothing to balance.
  clusterIP: None
  selector: {{- include "davit.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int .Values.metrics.port }}, targetPort: http}
{{- end }}

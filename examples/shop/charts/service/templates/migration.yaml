{{- with .Values.migration }}
{{- if .sql }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-migration
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: psql
          image: {{ .image }}
          command: [psql, --username=postgres, --host, {{ .database | quote }}, --command, {{ .sql | quote }}]
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .database | quote }}, key: password}
{{- end }}
{{- end }}

apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.workloads.notes.replicaCount }}
  selector: {matchLabels: {app: notes}}
  template:
    metadata: {labels: {app: notes}}
    spec:
      containers:
        - name: web
          image: {{ .Values.image | quote }}
          command: [sh, -c, 'echo "$GREETING, $OWNER" > /data/index.html && exec httpd -f -p 8080 -h /data']
          env:
            - {name: GREETING, value: {{ .Values.olaresEnv.GREETING | quote }}}
            - {name: OWNER, value: {{ .Values.bfl.username | quote }}}
          ports: [{containerPort: 8080}]
          readinessProbe: {httpGet: {path: /, port: 8080}}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes:
        - name: data
          hostPath: {path: {{ .Values.userspace.appData | quote }}, type: DirectoryOrCreate}
---
apiVersion: v1
kind: Service
metadata: {name: notes}
spec:
  selector: {app: notes}
  ports: [{name: http, port: 80, targetPort: 8080}]

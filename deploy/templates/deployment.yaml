{{- $values := .Values }}
{{- $image := required "image is required: give the name of an image built from Davit's Dockerfile" $values.image }}
{{- if and (gt (int $values.replicas) 1) (not $values.leaderElection) }}
{{- fail "more than one replica needs leaderElection" }}
{{- end }}
{{- if and $values.watches $values.watchesFile }}
{{- fail "give watches or watchesFile, not both" }}
{{- end }}
{{- range $shard := prepend $values.shards "" }}
{{- $name := list $.Release.Name $shard | compact | join "-" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "davit.labels" $ | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  {{- if not $values.leaderElection }}
  # Without a Lease, two pods must never run at once.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "davit.selector" $ | nindent 6 }}
      davit.dev/shard: {{ $shard | quote }}
  template:
    metadata:
      labels:
        {{- include "davit.labels" $ | nindent 8 }}
        davit.dev/shard: {{ $shard | quote }}
      {{- $annotations := deepCopy $values.podAnnotations }}
      {{- with $values.watches }}
      {{- $_ := set $annotations "davit.dev/watches" (toYaml . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $.Release.Name | quote }}
      # Node.js does not reap what an interrupted git leaves behind. The pod's pause process does.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: controller
          image: {{ $image | quote }}
          imagePullPolicy: {{ $values.imagePullPolicy }}
          args:
            - controller
            - --controller-namespace={{ $.Release.Namespace }}
            - --listen=:{{ int $values.metrics.port }}
            {{- if $values.leaderElection }}
            - --leader-election-id={{ $name }}
            {{- else }}
            - --no-leader-elect
            {{- end }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- with $values.tenantNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- range $values.allowedSources }}
            - {{ print "--allow-source=" . | quote }}
            {{- end }}
            {{- with $values.chartRoot }}
            - {{ print "--chart-root=" . | quote }}
            {{- end }}
            {{- with $values.watches }}
            - --watches=/etc/davit/watches.yaml
            {{- end }}
            {{- with $values.watchesFile }}
            - {{ print "--watches=" . | quote }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: DAVIT_IMAGE, value: {{ $image | quote }}}
            - {name: DAVIT_SERVICE_ACCOUNT, value: {{ $.Release.Name | quote }}}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ int $values.metrics.port }}}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /tmp}
            {{- if $values.watches }}
            - {name: watches, mountPath: /etc/davit, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: { {{- with $values.cache.sizeLimit }}sizeLimit: {{ quote . }}{{ end -}} }
        {{- if $values.watches }}
        - name: watches
          configMap: {name: {{ $.Release.Name | quote }}}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{/* The labels of one component: (list $ "name"). */}}
{{- define "oculomics.labels" -}}
app.kubernetes.io/name: oculomics
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* A variable from the Secret: (list $ "VARIABLE" "key" is-optional). */}}
{{- define "oculomics.secret" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ (first .).Values.secret | quote }}, key: {{ index . 2 }}, optional: {{ last . }}}
{{- end }}

{{/* A database's address: (list $ "VARIABLE" "key" "trial database"). */}}
{{- define "oculomics.database" -}}
{{- $root := first . }}
{{- if $root.Values.trial.enabled -}}
- {name: {{ index . 1 }}, value: "postgresql://oculomics@{{ $root.Release.Name }}-postgres/{{ last . }}"}
{{- else -}}
{{ include "oculomics.secret" (list $root (index . 1) (index . 2) false) }}
{{- end }}
{{- end }}

{{- define "oculomics.trialPassword" -}}
{{- if .Values.trial.enabled -}}
{{ include "oculomics.secret" (list . "PGPASSWORD" "postgres-password" false) }}
{{- end }}
{{- end }}

{{/* What reaches the workspace and the results. */}}
{{- define "oculomics.dataEnv" -}}
{{- $trial := .Values.trial.enabled }}
{{- $workspace := .Values.workspace | default (ternary "s3://oculomics/workspace" "" $trial) -}}
- {name: OCULOMICS_WORKSPACE, value: {{ required "Set `workspace`." $workspace | quote }}}
{{ include "oculomics.database" (list . "OCULOMICS_DATABASE_URL" "database-url" "oculomics") }}
{{ include "oculomics.secret" (list . "AWS_ACCESS_KEY_ID" "aws-access-key-id" (not $trial)) }}
{{ include "oculomics.secret" (list . "AWS_SECRET_ACCESS_KEY" "aws-secret-access-key" (not $trial)) }}
{{- with .Values.s3.endpoint | default (ternary (printf "http://%s-minio:9000" .Release.Name) "" $trial) }}
- {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
- {name: AWS_EC2_METADATA_DISABLED, value: "true"}
{{- end }}
{{- with .Values.s3.region }}
- {name: AWS_DEFAULT_REGION, value: {{ quote . }}}
{{- end }}
{{- end }}

{{/* A pod that runs as one user and has no token: (list $ uid). */}}
{{- define "oculomics.podBasics" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
enableServiceLinks: false
{{- with (first .).Values.images.pull_secrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "oculomics.containerBasics" -}}
imagePullPolicy: {{ .Values.images.pull_policy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The Pod that each step's is built on. */}}
{{- define "oculomics.stepPod" -}}
metadata:
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "oculomics.labels" (list . "step") | nindent 4 }}
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
spec:
  {{- include "oculomics.podBasics" (list . 50000) | nindent 2 }}
  serviceAccountName: {{ .Release.Name }}-steps
  automountServiceAccountToken: false
  nodeSelector: {{ toJson .Values.steps.node_selector }}
  tolerations: {{ toJson .Values.steps.tolerations }}
  volumes: {{ prepend .Values.volumes (dict "name" "settings" "configMap" (dict "name" .Release.Name)) | toJson }}
  containers:
    - name: base
      {{- include "oculomics.containerBasics" . | nindent 6 }}
      volumeMounts: {{ prepend .Values.volume_mounts (dict "name" "settings" "mountPath" "/etc/oculomics") | toJson }}
      env:
        {{- include "oculomics.dataEnv" . | nindent 8 }}
        {{- include "oculomics.trialPassword" . | nindent 8 }}
        {{- range .Values.steps.env }}
        - {{ toJson . }}
        {{- end }}
{{- end }}

{{- define "oculomics.deployment" -}}
{{- $file := pick .Values "sizes" "gpu" "watch" "alerts" "housekeeping" "retries" "first_retry_seconds" | deepCopy }}
{{- if .Values.trial.enabled }}
{{- $file = merge $file (dict "watch" (dict "location" "s3://oculomics/releases")) }}
{{- end }}
{{- $pod := include "oculomics.stepPod" . | fromYaml }}
{{- with $pod.Error }}{{ fail . }}{{ end }}
{{- $_ := set $file "launcher" "kubernetes" }}
{{- $_ := set $file "images" (pick .Values.images "repository" "tag") }}
{{- set $file "kubernetes" (set (pick .Values.steps "startup_minutes" "queue_hours") "pod" $pod) | toYaml }}
{{- end }}

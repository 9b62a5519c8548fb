{{/* A container of Airflow's, short of its command: (list $ "name"). Each gets only its own secrets. */}}
{{- define "oculomics.airflowContainer" -}}
{{- $root := first . }}
{{- $name := last . }}
{{- $runsTasks := has $name (list "scheduler" "triggerer") }}
{{- with $root -}}
name: {{ $name }}
image: "{{ .Values.images.repository }}/airflow:{{ .Values.images.tag }}"
{{ include "oculomics.containerBasics" . }}
resources: {{ toJson .Values.airflow.resources }}
volumeMounts:
  - {name: scratch, mountPath: /tmp}
  - {name: settings, mountPath: /etc/oculomics}
  {{- if $runsTasks }}
  - {name: logs, mountPath: /logs}
  {{- range .Values.volume_mounts }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
env:
  - {name: OCULOMICS_STUDIES, value: /etc/oculomics}
  - {name: OCULOMICS_DEPLOYMENT, value: /etc/oculomics/deployment.yaml}
  - {name: AIRFLOW__CORE__EXECUTOR, value: LocalExecutor}
  - {name: AIRFLOW__CORE__PARALLELISM, value: {{ quote .Values.airflow.parallelism }}}
  - {name: AIRFLOW__CORE__EXECUTION_API_SERVER_URL, value: "http://{{ .Release.Name }}-api-server:8080/execution/"}
  - {name: AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS, value: "admin:admin"}
  - {name: AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE, value: /tmp/passwords.json}
  - {name: AIRFLOW__API__BASE_URL, value: {{ quote .Values.airflow.url }}}
  - {name: AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL, value: "120"}
  - {name: AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK, value: "True"}
  {{- include "oculomics.database" (list . "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN" "airflow-database-url" "postgres") | nindent 2 }}
  {{- include "oculomics.trialPassword" . | nindent 2 }}
  {{- include "oculomics.secret" (list . "AIRFLOW__CORE__FERNET_KEY" "fernet-key" false) | nindent 2 }}
  {{- include "oculomics.secret" (list . "AIRFLOW__API_AUTH__JWT_SECRET" "jwt-secret" false) | nindent 2 }}
  {{- include "oculomics.secret" (list . "AIRFLOW__API__SECRET_KEY" "api-secret-key" false) | nindent 2 }}
  {{- if eq $name "api-server" }}
  {{- include "oculomics.secret" (list . "ADMIN_PASSWORD" "admin-password" false) | nindent 2 }}
  {{- end }}
  {{- if $runsTasks }}
  - {name: AIRFLOW__LOGGING__BASE_LOG_FOLDER, value: /logs}
  {{- include "oculomics.dataEnv" . | nindent 2 }}
  {{- if .Values.alerts.email_to }}
  {{- include "oculomics.secret" (list . "AIRFLOW_CONN_SMTP_DEFAULT" "smtp-connection" true) | nindent 2 }}
  {{- end }}
  {{- if .Values.alerts.webhook }}
  {{- include "oculomics.secret" (list . "OCULOMICS_WEBHOOK_URL" "webhook-url" false) | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- range .Values.airflow.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A pod of Airflow's, up to its list of volumes: (list $ "name"). */}}
{{- define "oculomics.airflowPod" -}}
{{- $root := first . -}}
metadata:
  labels: {{- include "oculomics.labels" . | nindent 4 }}
spec:
  {{- include "oculomics.podBasics" (list $root 50000) | nindent 2 }}
  automountServiceAccountToken: {{ eq (last .) "scheduler" }}
  {{- if ne (last .) "migrate" }}
  initContainers:
    - {{ include "oculomics.airflowContainer" (list $root "await-migrations") | nindent 6 | trim }}
      args: [db, check-migrations, --migration-wait-timeout, "600"]
  {{- end }}
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: settings, configMap: {name: {{ $root.Release.Name | quote }}}}
{{- end }}

{{/* Restarts a component that has stopped beating: (list "JobType"). */}}
{{- define "oculomics.heartbeat" -}}
livenessProbe:
  exec: {command: [airflow, jobs, check, --local, --job-type, {{ first . }}]}
  initialDelaySeconds: 120
  periodSeconds: 120
  timeoutSeconds: 60
{{- end }}

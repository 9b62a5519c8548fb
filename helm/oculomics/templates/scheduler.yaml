{{- if .Values.airflow.enabled }}
# Tasks only launch and judge pods, so they run beside the scheduler. The triggerer shares their logs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-scheduler
  labels: {{- include "oculomics.labels" (list . "scheduler") | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-scheduler
  # Otherwise an upgrade could not replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "oculomics.labels" (list . "scheduler") | nindent 6 }}
  template:
    {{- include "oculomics.airflowPod" (list . "scheduler") | nindent 4 }}
        {{- if not .Values.airflow.logs_size }}
        - {name: logs, emptyDir: {}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
      serviceAccountName: {{ .Release.Name }}-scheduler
      containers:
        - {{ include "oculomics.airflowContainer" (list . "scheduler") | nindent 10 | trim }}
          args: [scheduler]
          startupProbe:
            httpGet: {path: /health, port: 8974}
            periodSeconds: 3
            failureThreshold: 100
          livenessProbe:
            httpGet: {path: /health, port: 8974}
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 5
        - {{ include "oculomics.airflowContainer" (list . "triggerer") | nindent 10 | trim }}
          args: [triggerer]
          {{- include "oculomics.heartbeat" (list "TriggererJob") | nindent 10 }}
  {{- with .Values.airflow.logs_size }}
  volumeClaimTemplates:
    - metadata: {name: logs}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote . }}}}
  {{- end }}
---
# The UI fetches each task's log from the pod that ran it, by name.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-scheduler
  labels: {{- include "oculomics.labels" (list . "scheduler") | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "oculomics.labels" (list . "scheduler") | nindent 4 }}
  ports: [{name: task-logs, port: 8793}, {name: trigger-logs, port: 8794}]
{{- end }}

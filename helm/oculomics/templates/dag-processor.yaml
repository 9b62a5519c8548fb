{{- if .Values.airflow.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-dag-processor
  labels: {{- include "oculomics.labels" (list . "dag-processor") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "oculomics.labels" (list . "dag-processor") | nindent 6 }}
  template:
    {{- include "oculomics.airflowPod" (list . "dag-processor") | nindent 4 }}
      containers:
        - {{ include "oculomics.airflowContainer" (list . "dag-processor") | nindent 10 | trim }}
          args: [dag-processor]
          {{- include "oculomics.heartbeat" (list "DagProcessorJob") | nindent 10 }}
{{- end }}

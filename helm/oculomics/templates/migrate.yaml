{{- if .Values.airflow.enabled }}
# Not a hook, which would run before a trial's database exists, or after `--wait` has given up.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate-{{ .Release.Revision }}
  labels: {{- include "oculomics.labels" (list . "migrate") | nindent 4 }}
spec:
  template:
    {{- include "oculomics.airflowPod" (list . "migrate") | nindent 4 }}
      restartPolicy: OnFailure
      containers:
        - {{ include "oculomics.airflowContainer" (list . "migrate") | nindent 10 | trim }}
          command:
            - sh
            - -ec
            - |
              airflow db check --retry 60 --retry-delay 2
              airflow db migrate
              [ "$1" = default_pool ] || airflow pools set --include-deferred -- "$1" "$2" "Steps on GPUs"
            - migrate
            - {{ .Values.gpu.pool | default "default_pool" | quote }}
            - {{ quote .Values.airflow.gpu_steps }}
{{- end }}

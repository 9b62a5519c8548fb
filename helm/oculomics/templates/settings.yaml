apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "oculomics.labels" (list . "settings") | nindent 4 }}
data:
  deployment.yaml: {{ include "oculomics.deployment" . | toJson }}
  {{- range $name, $text := .Values.studies }}
  study-{{ $name }}.yaml: {{ toJson $text }}
  {{- end }}

{{- if .Values.network_policy.enabled }}
# Nothing may connect to any of our pods, except as the later policies allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-closed
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: oculomics, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-steps
spec:
  podSelector:
    matchLabels: {{- include "oculomics.labels" (list . "step") | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range .Values.network_policy.steps_egress }}
    - {{ toJson . }}
    {{- end }}
    {{- with .Values.s3.endpoint | regexFind ":[0-9]+" | trimPrefix ":" }}
    - ports: [{port: {{ . }}}]
    {{- end }}
    {{- if .Values.trial.enabled }}
    - to:
        {{- range list "postgres" "minio" }}
        - podSelector:
            matchLabels: {{- include "oculomics.labels" (list $ .) | nindent 14 }}
        {{- end }}
    {{- end }}
{{- $callers := dict }}
{{- if .Values.airflow.enabled }}
{{- $_ := set $callers "api-server" (list "scheduler") }}
{{- $_ := set $callers "scheduler" (list "api-server") }}
{{- end }}
{{- if .Values.trial.enabled }}
{{- $_ := set $callers "postgres" (list "step" "scheduler" "api-server" "dag-processor" "migrate") }}
{{- $_ := set $callers "minio" (list "step" "scheduler") }}
{{- end }}
{{- range $name, $from := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  podSelector:
    matchLabels: {{- include "oculomics.labels" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- range $from }}
        - podSelector:
            matchLabels: {{- include "oculomics.labels" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range ternary $.Values.network_policy.ui_from list (eq $name "api-server") }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}

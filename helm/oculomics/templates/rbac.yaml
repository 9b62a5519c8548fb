apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-steps
  labels: {{- include "oculomics.labels" (list . "step") | nindent 4 }}
  annotations: {{ toJson .Values.steps.service_account_annotations }}
automountServiceAccountToken: false
{{- if .Values.airflow.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-scheduler
  labels: {{- include "oculomics.labels" (list . "scheduler") | nindent 4 }}
  annotations: {{ toJson .Values.airflow.service_account_annotations }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-launcher
  labels: {{- include "oculomics.labels" (list . "scheduler") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-launcher
  labels: {{- include "oculomics.labels" (list . "scheduler") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-launcher}
subjects:
  - kind: ServiceAccount
    namespace: {{ .Release.Namespace | quote }}
    {{- if .Values.airflow.enabled }}
    name: {{ .Release.Name }}-scheduler
    {{- else }}
    name: {{ required "Name the existing Airflow's account in `airflow.service_account`." .Values.airflow.service_account | quote }}
    {{- end }}

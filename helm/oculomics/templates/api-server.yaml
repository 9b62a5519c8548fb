{{- if .Values.airflow.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api-server
  labels: {{- include "oculomics.labels" (list . "api-server") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "oculomics.labels" (list . "api-server") | nindent 6 }}
  template:
    {{- include "oculomics.airflowPod" (list . "api-server") | nindent 4 }}
      containers:
        - {{ include "oculomics.airflowContainer" (list . "api-server") | nindent 10 | trim }}
          command:
            - sh
            - -ec
            - |
              [ "${#ADMIN_PASSWORD}" -ge 12 ] || { echo "admin-password needs 12 characters or more."; exit 1; }
              python -c 'import json, os; print(json.dumps({"admin": os.environ["ADMIN_PASSWORD"].strip()}))' > /tmp/passwords.json
              exec airflow api-server --port 8080
          ports: [{name: http, containerPort: 8080}]
          startupProbe:
            httpGet: {path: /api/v2/version, port: http}
            periodSeconds: 3
            failureThreshold: 100
          livenessProbe:
            httpGet: {path: /api/v2/version, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-api-server
  labels: {{- include "oculomics.labels" (list . "api-server") | nindent 4 }}
spec:
  selector: {{- include "oculomics.labels" (list . "api-server") | nindent 4 }}
  ports: [{name: http, port: 8080}]
{{- end }}

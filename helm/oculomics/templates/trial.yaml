{{- if .Values.trial.enabled }}
{{- if not .Values.airflow.enabled }}{{ fail "A trial needs the chart's own Airflow." }}{{ end }}
{{- range $name, $port := dict "postgres" 5432 "minio" 9000 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- include "oculomics.labels" (list $ $name) | nindent 4 }}
spec:
  selector: {{- include "oculomics.labels" (list $ $name) | nindent 4 }}
  ports: [{port: {{ $port }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- include "oculomics.labels" (list $ $name) | nindent 4 }}
spec:
  serviceName: {{ $.Release.Name }}-{{ $name }}
  selector:
    matchLabels: {{- include "oculomics.labels" (list $ $name) | nindent 6 }}
  template:
    metadata:
      labels: {{- include "oculomics.labels" (list $ $name) | nindent 8 }}
    spec:
      {{- include "oculomics.podBasics" (list $ 999) | nindent 6 }}
      automountServiceAccountToken: false
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: {{ $name }}
          image: {{ get $.Values.trial (print $name "_image") | quote }}
          {{- include "oculomics.containerBasics" $ | nindent 10 }}
          volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /tmp}]
          resources: {requests: {cpu: 100m, memory: 512Mi}}
          readinessProbe: {tcpSocket: {port: {{ $port }}}, periodSeconds: 3}
          {{- if eq $name "postgres" }}
          env: {{- include "oculomics.trialPassword" $ | nindent 12 }}
          command:
            - sh
            - -ec
            - |
              if [ ! -d /data/cluster ]; then
                rm -rf /data/new
                printenv PGPASSWORD > /tmp/password
                initdb -D /data/new -U oculomics -A scram-sha-256 --pwfile /tmp/password -E UTF8
                echo "host all all all scram-sha-256" >> /data/new/pg_hba.conf
                echo "CREATE DATABASE oculomics" | postgres --single -D /data/new postgres
                mv /data/new /data/cluster
              fi
              chmod 700 /data/cluster
              exec postgres -D /data/cluster -h '*' -k /tmp
          {{- else }}
          env:
            {{- include "oculomics.secret" (list $ "MINIO_ROOT_USER" "aws-access-key-id" false) | nindent 12 }}
            {{- include "oculomics.secret" (list $ "MINIO_ROOT_PASSWORD" "aws-secret-access-key" false) | nindent 12 }}
            - {name: HOME, value: /tmp}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_CALLHOME_ENABLE, value: "off"}
          command: [sh, -ec, "mkdir -p /data/objects/oculomics; exec minio server /data/objects"]
          {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $.Values.trial.size }}}}
{{- end }}
{{- end }}

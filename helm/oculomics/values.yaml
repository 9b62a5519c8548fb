images:
  # Required: as given to `make images`.
  repository: ""
  tag: ""
  pull_policy: IfNotPresent
  pull_secrets: []

# Required: the name of a Secret that you have made. docs/operations.md lists its keys.
secret: ""

# s3://bucket/prefix, or a path on one of `volumes`. Required, except in a trial.
workspace: ""
s3:
  # Empty for Amazon's.
  endpoint: ""
  region: ""

# Required: each study file's text, as in `--set-file studies.risk=study.yaml`.
studies: {}

# Mounted in Airflow's scheduler and in every step, for releases, a workspace or files that studies name.
volumes: []
volume_mounts: []

# These sections, and `sizes`, `housekeeping`, `retries` and `first_retry_seconds`, go into the
# deployment file as they are. docs/reference.md lists their settings.
watch: {}
alerts:
  deadline_hours: 72
gpu:
  pool: oculomics_gpu

steps:
  # For access to S3 without keys.
  service_account_annotations: {}
  node_selector: {}
  tolerations: []
  env: []
  startup_minutes: 20
  queue_hours: 24

airflow:
  # With false, the chart adds only what an existing Airflow in this namespace needs.
  enabled: true
  # That Airflow's workers' and triggerer's service account.
  service_account: ""
  service_account_annotations: {}
  # Where people open the UI. Alerts link to it.
  url: http://localhost:8080
  # Tasks that are starting or judging a step at once. After 30 s, one is deferred instead.
  parallelism: 8
  # Slots in the GPU pool.
  gpu_steps: 5
  # The volume claim for task logs. Empty loses them whenever the scheduler is replaced.
  logs_size: 10Gi
  # Of each component.
  resources:
    requests: {cpu: 250m, memory: 1Gi}
  env: []

network_policy:
  enabled: true
  # Peers that may reach the UI, such as an ingress controller. `kubectl port-forward` needs none.
  ui_from: []
  # Where steps may connect, besides DNS. Narrow it to your Postgres and S3 with `to`.
  steps_egress:
    - ports: [{port: 5432}, {port: 443}]

# A Postgres and a MinIO in the cluster, with no TLS or backups. Not for real data.
trial:
  enabled: false
  postgres_image: postgres:17
  minio_image: minio/minio:RELEASE.2025-01-20T14-49-07Z
  size: 20Gi

apiVersion: v2
name: oculomics
description: Disease risk scores from each biobank release, scheduled by Airflow
version: 0.1.0
kubeVersion: ">=1.27.0-0"

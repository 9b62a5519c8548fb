"""One Airflow DAG for each study file in the folder that OCULOMICS_STUDIES names."""

from oculomics.airflow.dag import build_dag, study_files

for study_file in study_files():
    build_dag(study_file)

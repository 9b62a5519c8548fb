"""The Airflow DAGs that find releases, validate them and tidy up."""

from oculomics.airflow.housekeeping import build_housekeeping
from oculomics.airflow.ingest import build_ingest
from oculomics.airflow.watch import build_watch

build_watch()
build_ingest()
build_housekeeping()

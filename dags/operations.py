"""The Airflow DAGs that find releases, validate them, purge withdrawals and tidy up."""

from oculomics.airflow.housekeeping import build_housekeeping
from oculomics.airflow.ingest import build_ingest
from oculomics.airflow.watch import build_watch
from oculomics.airflow.withdraw import build_withdraw

build_watch()
build_ingest()
build_withdraw()
build_housekeeping()

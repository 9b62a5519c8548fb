"""Shows a faulty study file as an import error in Airflow, without taking any other DAG down."""

from oculomics.airflow.catalogue import read_catalogue

read_catalogue().require_sound()

"""The Airflow front end."""

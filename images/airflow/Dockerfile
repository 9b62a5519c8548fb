# The DAGs and the plans. It holds no scientific library.
ARG BASE=python:3.11-slim-bookworm
FROM $BASE

COPY pyproject.toml requirements.lock images/install.sh /opt/source/
RUN /opt/source/install.sh airflow

COPY . /opt/source/
RUN /opt/source/images/package.sh

ENV PATH=/opt/oculomics/bin:$PATH HOME=/tmp USER=oculomics PYTHONUNBUFFERED=1 \
    AIRFLOW_HOME=/tmp/airflow AIRFLOW__CORE__DAGS_FOLDER=/opt/source/dags AIRFLOW__CORE__LOAD_EXAMPLES=False
USER 50000:50000
WORKDIR /tmp
ENTRYPOINT ["airflow"]

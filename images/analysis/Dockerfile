# Validation, fusion, reports and publishing.
ARG BASE=python:3.11-slim-bookworm
FROM $BASE

COPY pyproject.toml requirements.lock images/install.sh /opt/source/
RUN /opt/source/install.sh analysis

COPY . /opt/source/
RUN /opt/source/images/package.sh

ENV PATH=/opt/oculomics/bin:$PATH HOME=/tmp USER=oculomics PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/numba
USER 50000:50000
WORKDIR /tmp
ENTRYPOINT ["oculomics"]

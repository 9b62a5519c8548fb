# The GWAS of a study with `engine: regenie`, on the image that REGENIE's makers publish.
ARG BASE=ghcr.io/rgcgithub/regenie/regenie:v4.1.gz
FROM $BASE

COPY pyproject.toml requirements.lock images/install.sh /opt/source/
RUN /opt/source/install.sh genetics plink2

COPY . /opt/source/
RUN /opt/source/images/package.sh

ENV PATH=/opt/oculomics/bin:$PATH HOME=/tmp USER=oculomics PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/numba
USER 50000:50000
WORKDIR /tmp
ENTRYPOINT ["oculomics"]

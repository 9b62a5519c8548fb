#!/bin/sh
# Usage: install.sh GROUP [DEBIAN PACKAGE]...
# Installs one of pyproject.toml's dependency groups at the lock's versions, and adds the user.
set -eu
group=$1
shift
python3 -c 'import ensurepip' 2>/dev/null || set -- "$@" python3-venv ca-certificates
if [ $# -gt 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
    rm -rf /var/lib/apt/lists/*
fi
python3 -m venv /opt/uv
/opt/uv/bin/pip install --quiet --no-cache-dir uv
# On a base with another Python, such as REGENIE's, uv fetches this one.
UV_PYTHON_INSTALL_DIR=/opt/python /opt/uv/bin/uv venv --quiet --python 3.11 /opt/oculomics
cd /opt/source
/opt/uv/bin/uv pip install --quiet --no-cache --compile-bytecode --python /opt/oculomics \
    --constraint requirements.lock --group "$group"
useradd --uid 50000 --user-group --home-dir /tmp --no-create-home --shell /usr/sbin/nologin oculomics

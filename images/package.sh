#!/bin/sh
# Installs the package alone. It comes last, so that a change to the code keeps the layers below.
set -eu
/opt/uv/bin/uv pip install --quiet --no-cache --no-deps --python /opt/oculomics /opt/source
/opt/oculomics/bin/python -m compileall -q /opt/oculomics/lib/*/site-packages/oculomics

#!/bin/sh
# make_wheel.sh PYTHON_TOOLS: build a wheel in build/dist that carries the libraries it needs.
set -eu
PATH=$1:$PATH

rm -rf build/dist build/wheel/unrepaired
# In an isolated environment, each build would start from nothing.
python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --config-settings build-dir=build/wheel/cmake --wheel-dir build/wheel/unrepaired .
auditwheel repair --wheel-dir build/dist build/wheel/unrepaired/*.whl

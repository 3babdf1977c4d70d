#!/usr/bin/env bash
# Installs a Python with the linters of the Python package, and with the libraries that its tests use.
set -euo pipefail
source "$(dirname "$0")/packages.sh"

[[ -x $servers/python/bin/pytest ]] && exit 0
command -v micromamba >/dev/null || { echo "install micromamba, which fetches the Python tools" >&2; exit 1; }
micromamba create -q -y -p "$servers/python" -c conda-forge \
  python=3.12 pip ruff mypy pytest pytorch-cpu torchdata webdataset

#!/usr/bin/env bash
# Installs the real tools that the recipes' tests give their inputs to.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages samtools python3-zarr

#!/usr/bin/env bash
# Installs the real tools that tests give their inputs to, or make their archives with.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages samtools python3-zarr zip zstd bzip2 xz-utils

#!/usr/bin/env bash
# Installs the workflow tools that tests run Sluice from, and GNU parallel, which reads its job log.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages make snakemake parallel

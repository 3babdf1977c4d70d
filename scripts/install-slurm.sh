#!/usr/bin/env bash
# Installs the Slurm that tests start on loopback.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages slurmctld slurmd slurm-client munge

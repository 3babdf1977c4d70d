#!/usr/bin/env bash
# Installs XRootD, whose HTTP door the tests list and read.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages xrootd-server xrootd-server-plugins iproute2

#!/usr/bin/env bash
# Installs XRootD, which the tests reach by its own protocol and by its HTTP door, and xrdcp for the benchmark.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages xrootd-client xrootd-server xrootd-server-plugins xrootd-scitokens-plugins iproute2

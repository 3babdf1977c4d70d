#!/usr/bin/env bash
# Installs the programs that tests give a daemon as its wrapper.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages bubblewrap sudo acl

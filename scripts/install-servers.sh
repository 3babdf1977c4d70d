#!/usr/bin/env bash
# Installs the file servers that tests start on loopback.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages vsftpd nginx-light bindfs

#!/usr/bin/env bash
# Installs the GridFTP server and its client, and an FTP server that takes no shortcuts.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages globus-gridftp-server-progs globus-gass-copy-progs python3-pyftpdlib openssl

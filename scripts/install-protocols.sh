#!/usr/bin/env bash
# Installs the SFTP, WebDAV, S3 and SOCKS servers that tests start on loopback.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages openssh-server openssh-client libnss-wrapper apache2-bin microsocks
if [[ ! -x $servers/bin/minio ]] && ! command -v minio >/dev/null; then
  command -v micromamba >/dev/null || { echo "install minio, or micromamba to fetch it" >&2; exit 1; }
  micromamba create -q -y -p "$servers/minio" -c conda-forge minio-server
  mkdir -p "$servers/bin"
  ln -sf ../minio/bin/minio "$servers/bin/minio"
fi

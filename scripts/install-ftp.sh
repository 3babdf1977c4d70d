#!/usr/bin/env bash
# Installs Pure-FTPd and ProFTPD for the tests. Debian allows one FTP server at a time,
# so these are unpacked into a folder, and only the libraries that they need are installed.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages libsodium23 libhiredis0.14 libmemcached11 libmemcachedutil2 libpcre2-posix3 libnss-wrapper
unpack_package pure-ftpd
unpack_package proftpd-core
as_root mkdir -p "$servers/bin"
as_root ln -sf ../pure-ftpd/usr/sbin/pure-ftpd ../proftpd-core/usr/sbin/proftpd "$servers/bin/"

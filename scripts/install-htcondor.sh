#!/usr/bin/env bash
# Installs the HTCondor that tests start on loopback. Debian 12 has no package of it,
# so Debian 13's is unpacked into a folder, from which tests run it through that folder's own loader.
set -euo pipefail
source "$(dirname "$0")/packages.sh"

root=$servers/htcondor
[[ ! -x $root/usr/sbin/condor_master ]] || exit 0
need_packages debootstrap

echo "installing HTCondor in $root"
as_root mkdir -p "$servers"
partial=$(as_root mktemp -d "$root.XXXXXX")
trap 'as_root rm -rf --one-file-system "$partial"' EXIT
as_root chmod 755 "$partial"
# A mount namespace of its own takes with it whatever is mounted inside the folder.
as_root unshare --mount bash -euc '
  debootstrap --variant=minbase trixie "$0"
  printf "#!/bin/sh\nexit 101\n" | install -m 755 /dev/stdin "$0/usr/sbin/policy-rc.d"
  mount -t proc proc "$0/proc"
  DEBIAN_FRONTEND=noninteractive chroot "$0" apt-get install -qq -y --no-install-recommends condor
  chroot "$0" apt-get clean' "$partial" >/dev/null
as_root mv -T "$partial" "$root"

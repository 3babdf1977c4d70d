# shellcheck shell=bash
# Sourced by the install-*.sh scripts.

as_root() {
  if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi
}

# need_packages installs whichever Debian packages are missing, and starts none of their services.
need_packages() {
  local missing=() name status=0 policy=/usr/sbin/policy-rc.d ours=
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || { echo "install these by hand: ${missing[*]}" >&2; return 1; }
  echo "installing ${missing[*]}"
  if [[ ! -e $policy ]]; then
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin $policy && ours=yes
  fi
  as_root apt-get update -qq &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y -o DPkg::Lock::Timeout=600 \
      --no-install-recommends "${missing[@]}" >/dev/null || status=$?
  [[ -z $ours ]] || as_root rm $policy
  return $status
}

# Programs that are not Debian packages go here, where an unprivileged server can reach them.
# shellcheck disable=SC2034
servers=${SLUICE_TEST_SERVERS:-/var/tmp/sluice-test-servers}

# unpack_package puts a Debian package's files in $servers/NAME without installing it,
# for a package that conflicts with one that is installed.
unpack_package() {
  local name=$1 downloads
  [[ ! -d $servers/$name ]] || return 0
  echo "unpacking $name in $servers/$name"
  downloads=$(mktemp -d)
  chmod 777 "$downloads" # apt downloads as a user of its own
  as_root apt-get update -qq
  (cd "$downloads" && apt-get download -qq "$name")
  dpkg-deb -x "$downloads"/*.deb "$downloads/files"
  as_root mkdir -p "$servers"
  as_root mv -T "$downloads/files" "$servers/$name"
  rm -rf "$downloads"
}

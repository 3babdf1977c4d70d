#!/usr/bin/env bash
# Builds a tarball for this machine in dist/, and a wheel and a .deb where python3 and dpkg-deb are at hand.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-dist}
version=$(cat VERSION)
name=sluice-$version-$(go env GOOS)-$(go env GOARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

tree=$work/$name
mkdir -p "$out" "$tree"/{bin,lib/systemd/system} \
  "$tree"/share/{doc/sluice/examples,man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
if [[ $(uname) == Linux ]]; then
  # Clusters have older C libraries than build machines do, so the program is linked statically.
  # The tags leave out the parts of the C library that load others at run time.
  linking=(-tags 'netgo,osusergo,sqlite_omit_load_extension' -ldflags='-s -w -linkmode=external -extldflags=-static')
  platform=manylinux2014_$(uname -m).manylinux_2_17_$(uname -m).musllinux_1_1_$(uname -m)
else
  export MACOSX_DEPLOYMENT_TARGET=12.0
  linking=(-ldflags='-s -w')
  platform=macosx_12_0_$(uname -m)
fi
go build -buildvcs=true -trimpath "${linking[@]}" -o "$tree/bin/" ./cmd/sluice
"$tree/bin/sluice" manual "$tree/share/man/man1"
gzip -9n "$tree"/share/man/man1/*
"$tree/bin/sluice" completion bash >"$tree/share/bash-completion/completions/sluice"
"$tree/bin/sluice" completion zsh >"$tree/share/zsh/vendor-completions/_sluice"
"$tree/bin/sluice" completion fish >"$tree/share/fish/vendor_completions.d/sluice.fish"
cp configs/sluice.service "$tree/lib/systemd/system/"
cp -R README.md CHANGELOG.md docs "$tree/share/doc/sluice/"
git ls-files configs | grep -v '\.go$\|testdata' | tar -c -T - | tar -x --strip-components=1 -C "$tree/share/doc/sluice/examples"
ln -s examples "$tree/share/doc/sluice/configs" # where the manual's links lead
# Or root's tar would hand /usr/local/bin to whoever has the builder's user ID.
as_root=(--owner=0 --group=0)
[[ $(uname) == Linux ]] || as_root=(--uid 0 --gid 0)
tar "${as_root[@]}" -czf "$out/$name.tar.gz" -C "$work" "$name"
echo "$out/$name.tar.gz"

if command -v python3 >/dev/null; then
  python3 -B python/build_backend.py "$tree/bin/sluice" "$platform" "$out"
fi

command -v dpkg-deb >/dev/null || exit 0
deb=$work/deb
mkdir -p "$deb"/{DEBIAN,usr,etc/sluice}
cp -R "$tree/bin" "$tree/share" "$deb/usr/"
cp -R "$tree/lib" "$deb/"
sed -i 's#/usr/local/bin/#/usr/bin/#' "$deb/lib/systemd/system/sluice.service"
printf '# /usr/share/doc/sluice/examples/site.yaml shows what else can be set.\ndir: /var/lib/sluice\n' >"$deb/etc/sluice/site.yaml"
echo /etc/sluice/site.yaml >"$deb/DEBIAN/conffiles"
cat >"$deb/DEBIAN/control" <<END
Package: sluice
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The Sluice maintainers
Section: science
Priority: optional
Depends: passwd, init-system-helpers
Recommends: ca-certificates
Description: process remote datasets far larger than the local disk
 Sluice fetches files just ahead of the jobs that need them, within a budget
 of disk, and deletes each once it has been processed.
END
install -m 755 scripts/debian/* "$deb/DEBIAN/"
package=$out/sluice_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$deb" "$package" >/dev/null
echo "$package"

#!/usr/bin/env bash
# Runs `go test` with these arguments on a package time whose date jumps every second, by hours
# and years either way, as if someone kept setting the clock. The machine's own is left alone.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
original=$(go env GOROOT)/src/time/time.go
sed '/^func Now() Time {$/{n;s/$/; sec += [...]int64{0, 3600, -7200, 315e6, -315e6}[sec%5]/}' "$original" >"$work/time.go"
if cmp -s "$original" "$work/time.go"; then
  echo "time.Now has changed in this version of Go: adapt $0" >&2
  exit 1
fi
printf '{"Replace": {"%s": "%s"}}' "$original" "$work/time.go" >"$work/overlay.json"
go test -overlay "$work/overlay.json" "$@"

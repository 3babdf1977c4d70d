#!/usr/bin/env bash
# Installs the browser that the dashboard's tests drive.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages chromium fonts-inter

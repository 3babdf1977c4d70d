#!/usr/bin/env bash
# Installs the terminal in which tests watch the progress bar.
set -euo pipefail
source "$(dirname "$0")/packages.sh"
need_packages tmux

#!/bin/sh
# Installs Debian packages, through sudo where that is needed.
set -eu

[ "$(id -u)" -eq 0 ] && sudo= || sudo=sudo
echo "Installing $* with apt"
$sudo apt-get update -qq || echo "Some package lists could not be refreshed; trying anyway." >&2
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"

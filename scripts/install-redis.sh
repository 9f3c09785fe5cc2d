#!/bin/sh
# Installs Redis, unless it or Valkey is on PATH. Ways that need no password come first.
set -eu

has() { command -v "$1" >/dev/null; }

if has redis-server || has valkey-server; then
    exit 0
fi

if has apt-get && { [ "$(id -u)" -eq 0 ] || sudo -n true 2>/dev/null; }; then
    sh scripts/apt-install.sh redis-server && exit 0
fi

if has brew; then
    brew install redis && exit 0
fi

for conda in micromamba mamba conda; do
    if has "$conda"; then
        echo "Installing Redis from conda-forge in .redis"
        "$conda" create --quiet --yes --prefix "$PWD/.redis" \
            --override-channels --channel conda-forge redis-server
        exec ln -sf ../../.redis/bin/redis-server .venv/bin/redis-server
    fi
done

if has apt-get && has sudo; then
    sh scripts/apt-install.sh redis-server && exit 0
fi

echo "netfit needs Redis. Install redis-server or valkey-server with your package manager," >&2
echo "or install Homebrew or conda, and run make again." >&2
exit 1

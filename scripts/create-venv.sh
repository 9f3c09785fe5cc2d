#!/bin/sh
# Creates .venv with the first Python that is new enough. PYTHON names another.
set -eu

for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 python3.14; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue

    # Debian and Ubuntu ship this part of the standard library separately.
    if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
        minor=$("$python" -c 'import sys; print(sys.version_info.minor)')
        sh scripts/apt-install.sh "python3.$minor-venv"
    fi
    exec "$python" -m venv .venv
done

echo "netfit needs Python 3.11 or later. Install it, or name it: make run PYTHON=/path/to/python" >&2
exit 1

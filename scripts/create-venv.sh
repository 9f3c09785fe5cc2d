#!/bin/sh
# Creates .venv with Python 3.11 or later. PYTHON names the one to use.
set -eu

# Prints the first of these Pythons whose minor version is from 11 to $1.
find_python() {
    for python in python3 python3.13 python3.12 python3.11 python3.14; do
        fits="import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $1))"
        "$python" -c "$fits" 2>/dev/null && echo "$python" && return
    done
    return 1
}

# Up to 3.13, no dependency has to be compiled.
if ! python=${PYTHON:-$(find_python 13 || find_python 99)}; then
    echo "netfit needs Python 3.11 or later. Install it, or name it: make PYTHON=/path/to/python" >&2
    exit 1
fi

# Debian and Ubuntu ship this part of the standard library separately.
minor=$("$python" -c 'import sys; print(sys.version_info.minor)')
if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
    sh scripts/apt-install.sh "python3.$minor-venv"
fi
"$python" -m venv .venv

#!/bin/sh
# Installs netfit as a user would, from a wheel or a git URL, and trains and predicts with it
# outside the checkout: from Python with no Redis, and then through the service.
# Usage: sh scripts/check-install.sh [wheel | git]
set -eu

for variable in $(env | sed -n 's/^\(NETFIT_[A-Z_]*\)=.*/\1/p'); do
    unset "$variable"
done

checkout=$PWD
uv=$checkout/.venv/bin/uv
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || { kill "$server"; wait "$server"; }; rm -rf "$work"' EXIT

if [ "${1:-wheel}" = git ]; then
    package="git+$(.venv/bin/python -c 'import pathlib; print(pathlib.Path.cwd().as_uri())')"
else
    "$uv" build --quiet --out-dir "$work/dist"  # the wheel is built from the source archive
    package=$(ls "$work"/dist/*.whl)
fi
"$uv" venv --quiet --python "$checkout/.venv/bin/python" "$work/venv"
"$uv" pip install --quiet --python "$work/venv/bin/python" \
    --constraint requirements/run.txt "$package"

cd "$work"
PATH=$work/venv/bin python - "$checkout/examples" <<'PYTHON'
import importlib.resources
import shutil
import sys

import netfit

assert shutil.which("redis-server") is None
assert importlib.resources.files("netfit").joinpath("py.typed").is_file()
train, test = (f"{sys.argv[1]}/tank_{part}.csv" for part in ("train", "test"))
netfit.fit(train, targets=["level"], time_column="time", max_seconds=5).save("local.json")
model = netfit.load("local.json")
assert model.predict(test, warmup=50)["level"].count() == 450
assert model.evaluate(test, warmup=50)["targets"]["level"]["r2"] > 0.9
PYTHON

PATH=$work/venv/bin:$PATH:$checkout/.venv/bin
: >serve.log
netfit serve --port 0 2>>serve.log &
server=$!
until NETFIT_URL=$(sed -n 's/^netfit is ready at \([^,]*\),.*/\1/p' serve.log | grep .); do
    kill -0 "$server" || { server=; cat serve.log; exit 1; }
    sleep 1
done
export NETFIT_URL

netfit train "$checkout/examples/tank_train.csv" --targets level --inputs pump --name tank \
    --dynamic --max-seconds 5
netfit predict tank "$checkout/examples/tank_test.csv" --warmup 50 >predicted.csv
[ "$(wc -l <predicted.csv)" -eq "$(wc -l <"$checkout/examples/tank_test.csv")" ]
for format in json onnx c; do
    netfit export tank --format "$format" --output "tank.$format"
done
for page in / /docs; do
    curl --fail --silent --show-error --output /dev/null "$NETFIT_URL$page"
done
echo "netfit works when installed from $package"

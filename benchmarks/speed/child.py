"""Answer each line `[function, arguments]` on standard input with the result, as JSON."""

import importlib
import json
import os
import sys

from benchmarks.speed.cases import Shape


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # libraries print their progress
    module = importlib.import_module(sys.argv[1])
    for line in sys.stdin:
        function, arguments = json.loads(line)
        if "shape" in arguments:
            arguments["shape"] = Shape(**arguments["shape"])
        print(json.dumps(getattr(module, function)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()

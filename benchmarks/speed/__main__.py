"""Training speed: netfit's engine, and whole jobs over HTTP, beside other libraries.

    pip install -e ".[peers]"
    python -m benchmarks.speed [SECTION …] [--data FOLDER] [--sysid-python PYTHON]

jax-sysid needs an older SciPy than netfit does. Install `jax-sysid` and `tqdm` in an environment of
their own, and name its interpreter. The JAX rows then show the faster of the two JAX releases.

Each peer runs in its own process with all cores, one measurement at a time, and its imports and
compiling are left out. The module of each section describes the rest of the method. A ratio is the
peer's time over netfit's.
"""

import argparse
import os
from contextlib import ExitStack
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.harness import machine
from benchmarks.speed import accuracy, iterations, minibatches, predictions, scaling, starting
from benchmarks.speed.bench import Bench

# A child's peak memory starts from its parent's, so `scaling` comes before anything large.
SECTIONS = {
    "scaling": scaling.with_rows,
    "latency": scaling.latency,
    "predictions": predictions.growth,
    "start": starting.start_up,
    "static": iterations.static_lm,
    "closed-loop": iterations.closed_loop_lm,
    "gradient": iterations.gradient,
    "backprop": iterations.backprop,
    "adam": minibatches.adam,
    "accuracy": accuracy.time_to_error,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--data", type=Path, default=os.environ.get("NETFIT_BENCHMARK_DATA"))
    parser.add_argument("--sysid-python", help="an interpreter that has jax-sysid")
    parser.add_argument("--seed", type=int, default=0, help="draws the random shapes")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each timing")
    parser.add_argument("--brief", action="store_true", help="only check that the sections run")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(unknown)}")

    blas = {f"{i['internal_api']} ({i.get('architecture')})" for i in threadpool_info()}
    print(f"{machine()}, {', '.join(sorted(blas))}, shapes drawn with seed {options.seed}")
    with ExitStack() as stack:
        seconds = 0.05 if options.brief else options.seconds
        bench = Bench(
            stack, options.seed, options.brief, seconds, options.data, options.sysid_python
        )
        for name, section in SECTIONS.items():
            if name in (options.sections or SECTIONS):
                print(f"\n## {str(section.__doc__).splitlines()[0]}\n", flush=True)
                section(bench)


if __name__ == "__main__":
    main()

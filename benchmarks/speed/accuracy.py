"""The time to reach the test error that a peer ends with.

scikit-learn tries L-BFGS and Adam at several sizes, and the run with the lowest test error sets the
goal; only that run's time counts. jax-sysid trains one state-space model on Silverbox, which is
judged in free run after 50 rows. netfit trains one network under its default options, with more and
more iterations and then with a larger layer; only the first run that reaches the goal counts, from
its columns to its metrics. Both sides thus choose by the test rows, so these errors are goals to
race to, not estimates of accuracy.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.harness import print_table
from benchmarks.speed import subject
from benchmarks.speed.bench import Bench, ms, ratio
from benchmarks.speed.cases import Columns, Floats, as_columns, public_set
from netfit_engine.data.roles import ColumnRoles
from netfit_engine.model.metrics import score
from netfit_engine.planning.prepare import samples_for

HIDDEN = (10, 20, 50)
ITERATIONS = (2, 3, 5, 8, 12, 18, 27, 40, 60, 100, 150)
NARX = {"type": "narx", "input_delays": [0, 1, 2, 3], "output_delays": [1, 2, 3]}
WARMUP = 50


def time_to_error(bench: Bench) -> None:
    """Time to the peer's test error"""
    if bench.data is None:
        print("Skipped: --data names no folder of public data sets.")
        return
    header = ["Set", "Peer", "Its RMSE", "Peer, ms", "netfit", "Its RMSE", "Engine, ms"]
    print_table([*header, "Engine ratio", "Job, ms", "Job ratio"], _rows(bench, str(bench.data)))
    if bench.sysid_python is None:
        print("\nSilverbox was skipped: --sysid-python names no interpreter.")


def _rows(bench: Bench, folder: str) -> Iterator[list[object]]:
    for name in ["yacht"] if bench.brief else ["yacht", "energy", "kin8nm"]:
        peer = bench.peer("with_sklearn")("best_fit", folder=folder, name=name, sizes=HIDDEN)
        yield _race(bench, folder, name, {"type": "mlp"}, *peer)
    if bench.sysid_python:
        sysid = bench.peer("with_sysid", bench.sysid_python)
        peer = sysid("silverbox", folder=folder, epochs=20 if bench.brief else 1000, warmup=WARMUP)
        yield _race(bench, folder, "silverbox", NARX, *peer)


def _race(
    bench: Bench,
    folder: str,
    name: str,
    network: dict[str, Any],
    peer: str,
    goal: float,
    theirs: float,
) -> list[object]:
    train, test = map(_columns, public_set(folder, name))
    row, best = [name, peer, f"{goal:.3g}", ms(theirs)], np.inf
    for hidden in HIDDEN:
        for iterations in ITERATIONS:
            request = {
                "targets": ["y0"],
                "network": network | {"hidden": [hidden]},
                "training": {"max_iterations": iterations, "restarts": 1},
            }
            model, engine, history = subject.trained(train, request)
            samples = samples_for(model, [subject.as_table(test)], ColumnRoles())
            metrics = score(model, samples, warmup=WARMUP if network is NARX else None)
            best = min(best, metrics.targets["y0"].rmse)
            if best <= goal:
                job = bench.job(bench.job_request(train, request))[0]
                ours = [f"{hidden} hidden, {iterations} iterations", f"{best:.3g}", ms(engine)]
                return [*row, *ours, ratio(theirs, engine), ms(job), ratio(theirs, job)]
            if history[-1].iteration < iterations:
                break
    return [*row, "never reached it", f"{best:.3g}", *[""] * 4]


def _columns(rows: Floats) -> Columns:
    return as_columns(rows[:, :-1], rows[:, -1:])

"""The test error of `auto`, over HTTP, with one request for every set.

    python -m benchmarks.accuracy --data FOLDER [SET …] [--seeds 5] [--splits 20]

FOLDER has a `manifest.json` that gives each set's files, columns, warm-up and unit. The static
sets also run scikit-learn and CatBoost, from the `peers` extra. The simulated systems are `0` to
`49` and `servo0` to `servo11`, and `seasons` runs that module's tables. Everything takes about five
hours.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import httpx
import numpy as np
import polars as pl

from benchmarks.accuracy import seasons, simulated_tables, table_baselines
from benchmarks.accuracy.arx import arx_outputs, relative_rmse
from benchmarks.accuracy.baselines import sklearn_errors
from benchmarks.accuracy.systems import FAMILY, SERVOS, SYSTEMS, Record, System
from benchmarks.harness import machine, print_table, running_service, train, upload

DYNAMIC = ["silverbox", "bouc_wen", "cascaded_tanks", "emps", "ced", "wiener_hammerstein"]
DYNAMIC += ["heat_exchanger", "hair_dryer", "cstr", "robot_arm", "steam_generator"]
PLANTS = ["actuator", "evaporator", "dryer", "cd_arm", "sulphur", "test_cell", "battery"]
PLANTS += ["steering_mirror", "f16", "river"]
STATIC = ["yacht", "energy", "concrete", "kin8nm", "power_plant", "naval"]
TABLES = ["wine", "casp", "gas_turbine", *simulated_tables.KINDS]
CLASSES = ["breast_cancer", "two_spirals"]
SECONDS = dict.fromkeys([*FAMILY, *STATIC, *simulated_tables.KINDS], 10) | {
    "wiener_hammerstein": 600
}
PLANT_COLUMNS = ["Median", "Worst", "ARX", "Median over ARX", "Covered at 0.9", "Interval score"]

Rows = Iterator[list[object]]


@dataclass
class Bench:
    client: httpx.Client
    options: argparse.Namespace
    sets: dict[str, Any]
    ratios: dict[str, float] = field(default_factory=dict)

    def read(self, name: str, file: str) -> pl.DataFrame:
        return pl.read_csv(self.options.data / name / file, infer_schema_length=None)

    def stored(self, frame: pl.DataFrame) -> str:
        return upload(self.client, frame.write_csv())

    def auto(self, name: str, frames: list[pl.DataFrame], seed: int) -> dict[str, Any]:
        about, seconds = self.sets[name], self.options.seconds or SECONDS.get(name, 60)
        request = {
            "data": {"datasets": [self.stored(frame) for frame in frames]},
            "inputs": about["inputs"],
            "targets": about["targets"],
            "network": {"type": "auto", "dynamic": about["kind"] == "dynamic"},
            "training": {"max_seconds": seconds, "seed": seed},
        }
        start = time.perf_counter()
        return train(self.client, request, 2 * seconds + 60) | {"took": time.perf_counter() - start}

    def ask(self, job: dict[str, Any], route: str, body: dict[str, Any]) -> dict[str, Any]:
        reply = self.client.post(f"/v1/models/{job['model']}/{route}", json=body, timeout=120)
        return reply.raise_for_status().json()

    def tested(self, name: str) -> tuple[dict[tuple[str, str], list[dict[str, Any]]], str]:
        """Each test file's and target's metrics by seed, and the longest job's seconds."""
        about, results, longest = self.sets[name], {}, 0.0
        for seed in range(self.options.seeds):
            job = self.auto(name, [self.read(name, file) for file in about["train"]], seed)
            longest = max(longest, job["took"])
            for file in about["test"]:
                body = {"dataset": self.stored(self.read(name, file)), "warmup": about["warmup"]}
                for target, metrics in self.ask(job, "evaluate", body)["targets"].items():
                    results.setdefault((file, target), []).append(metrics)
        return results, f"{longest:.0f}"

    def records(self, name: str) -> System:
        """A simulated system also gets its entry among the sets."""
        if name in FAMILY:
            simulated = FAMILY[name]()
            inputs, targets = (
                [f"{letter}{n}" for n in range(side.shape[1])]
                for letter, side in zip("uy", simulated.train[0], strict=True)
            )
            self.sets[name] = {"kind": "dynamic", "inputs": inputs, "targets": targets}
            return simulated
        about = self.sets[name]

        def record(file: str) -> Record:
            frame = self.read(name, file).cast({pl.Int64: pl.Float64})
            return frame[about["inputs"]].to_numpy(), frame[about["targets"]].to_numpy()

        known, test = (list(map(record, about[part])) for part in ("train", "test"))
        return System(name, known, test, about["warmup"], feedback=False)

    def dynamic(self, name: str) -> Rows:
        about, (results, seconds), data = self.sets[name], self.tested(name), self.records(name)
        runs = zip(data.test, arx_outputs(data.train, data.test, data.warmup), strict=True)
        linear = [np.sqrt(np.mean((y[data.warmup :] - run) ** 2, axis=0)) for (_, y), run in runs]
        for ((file, target), metrics), arx in zip(results.items(), np.ravel(linear), strict=True):
            errors = [each["rmse"] or np.inf for each in metrics]
            figures = (median(errors), max(errors), arx)
            shown = [f"{figure * about['scale_to_unit']:.3g}" for figure in figures]
            yield [name, Path(file).stem, target, *shown, seconds]

    def free_run(self, job: dict[str, Any], data: System) -> list[float]:
        """The error, the share that the 90% intervals cover, and their score."""
        replies, first = [], data.warmup
        for u, y in data.test:
            history = {"inputs": u[:first].tolist(), "outputs": y[:first].tolist()}
            body = {"inputs": u[first:].tolist(), "history": history, "interval": 0.9}
            reply = self.ask(job, "predict", body)
            replies.append([reply[key] for key in ("outputs", "lower", "upper")])
        truth = np.vstack([y[first:] for _, y in data.test])
        outputs, lower, upper = np.concatenate(replies, axis=1)
        miss = np.abs(truth - truth.clip(lower, upper))
        interval_score = np.mean((upper - lower + 20 * miss) / truth.std(axis=0))
        return [relative_rmse([outputs], data.test, first), np.mean(miss == 0), interval_score]

    def plant(self, name: str) -> Rows:
        """Errors are over each target's standard deviation in the test rows."""
        data = self.records(name)
        columns = self.sets[name]["inputs"] + self.sets[name]["targets"]
        frames = [pl.DataFrame(np.hstack(record), columns, orient="row") for record in data.train]
        jobs = [self.auto(name, frames, seed) for seed in range(self.options.seeds)]
        figures = np.array([self.free_run(job, data) for job in jobs])
        error, covered, interval_score = np.median(figures, axis=0)
        arx = relative_rmse(arx_outputs(data.train, data.test, data.warmup), data.test, data.warmup)
        self.ratios[name] = error / arx
        errors = [f"{each:.3f}" for each in (error, figures[:, 0].max(), arx, error / arx)]
        longest = max(job["took"] for job in jobs)
        yield [data.name, *errors, f"{covered:.0%}", f"{interval_score:.2f}", f"{longest:.0f}"]

    def classes(self, name: str) -> Rows:
        results, seconds = self.tested(name)
        for metrics in results.values():
            scores = [each["accuracy"] for each in metrics]
            yield [name, f"{median(scores):.1%}", f"{min(scores):.1%}", seconds]

    def table_peers(self, name: str, known: pl.DataFrame, test: pl.DataFrame) -> np.ndarray:
        about = self.sets[name]
        if not self.options.peers:
            return np.full((len(table_baselines.NAMES), len(about["targets"])), np.nan)
        columns = about["inputs"] + about["targets"]
        return table_baselines.table_errors(about["targets"], known[columns], test[columns])

    def table(self, name: str) -> Rows:
        """Errors are over each target's standard deviation, or the share of wrong labels."""
        if name in simulated_tables.KINDS:
            known, test = simulated_tables.frames(name, seed=100)
            self.sets[name] = {"kind": "static", "inputs": known.columns[:-1], "targets": ["y"]}
        else:
            known, test = (self.read(name, self.sets[name][part][0]) for part in ("train", "test"))
        truths = test.select(self.sets[name]["targets"])
        spreads = np.array([c.std(ddof=0) if c.dtype.is_numeric() else 1.0 for c in truths])
        errors, longest = [], 0.0
        for seed in range(self.options.seeds):
            job = self.auto(name, [known], seed)
            longest = max(longest, job["took"])
            scores = self.ask(job, "evaluate", {"dataset": self.stored(test)})["targets"].values()
            own = [each["rmse"] if "rmse" in each else 1 - each["accuracy"] for each in scores]
            errors.append(np.mean(own / spreads))
        peers = np.mean(self.table_peers(name, known, test) / spreads, axis=1)
        figures = median(errors), max(errors), *peers, median(errors) / peers.min()
        yield [name, *(f"{figure:.3f}" for figure in figures), f"{longest:.0f}"]

    def static(self, name: str) -> Rows:
        about, figures, longest = self.sets[name], [], 0.0
        frame, (target,) = self.read(name, about["train"][0]), about["targets"]
        splits = json.loads((self.options.data / name / about["splits"]).read_text())
        for split in splits[: self.options.splits]:
            is_test = np.isin(np.arange(len(frame)), split["test"])
            known, test = frame.filter(~is_test), frame.filter(is_test)
            job = self.auto(name, [known], 0)
            longest = max(longest, job["took"])
            reply = self.ask(job, "predict", {"inputs": test.to_dicts(), "interval": 0.9})
            outputs, lower, upper = (np.ravel(reply[key]) for key in ("outputs", "lower", "upper"))
            truth = test[target].to_numpy()
            covered = np.mean((lower <= truth) & (truth <= upper))
            peers = sklearn_errors(about, known, test) if self.options.peers else [np.nan] * 2
            peers += list(self.table_peers(name, known, test)[:, 0])
            figures.append([covered, np.sqrt(np.mean((outputs - truth) ** 2)), *peers])
        covered, *errors = map(fmean, zip(*figures, strict=True))
        yield [name, *(f"{error:.3g}" for error in errors), f"{covered:.1%}", f"{longest:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="SET",
        default=[*DYNAMIC, *PLANTS, *FAMILY, *STATIC, *TABLES, *CLASSES, "seasons"],
    )
    parser.add_argument("--data", type=Path, default=os.environ.get("NETFIT_BENCHMARK_DATA"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--seconds", type=int, help="one budget for every set")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the data folder with --data")
    sets = json.loads((options.data / "manifest.json").read_text())["sets"]
    print(f"{machine()}, {options.seeds} seeds, {options.splits} splits")
    with running_service() as service:
        bench = Bench(service.client, options, sets)
        for names, rows, header in (
            (DYNAMIC, bench.dynamic, ["Test", "Target", "Median", "Worst", "Linear ARX"]),
            (PLANTS, bench.plant, PLANT_COLUMNS),
            (SYSTEMS, bench.plant, PLANT_COLUMNS),
            (SERVOS, bench.plant, PLANT_COLUMNS),
            (
                STATIC,
                bench.static,
                [
                    "auto",
                    "MLPRegressor",
                    "Gradient boosting",
                    *table_baselines.NAMES,
                    "Covered at 0.9",
                ],
            ),
            (TABLES, bench.table, ["Median", "Worst", *table_baselines.NAMES, "Over the best"]),
            (CLASSES, bench.classes, ["Median", "Worst"]),
        ):
            if chosen := [name for name in options.names if name in names]:
                print()
                table = (row for name in chosen for row in rows(name))
                print_table(["Set", *header, "Longest job, s"], table)
            if ratios := [bench.ratios[name] for name in chosen if name in bench.ratios]:
                print(f"\nGeometric mean over ARX: {geometric_mean(ratios):.3f}")
    if "seasons" in options.names:
        print()
        seasons.report(list(seasons.KINDS), options, options.seconds or 60)


if __name__ == "__main__":
    main()

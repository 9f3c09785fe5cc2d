"""The test error of `auto`, over HTTP, with one request for every set.

    python -m benchmarks.accuracy --data FOLDER [SET …] [--seeds 3] [--splits 20]

FOLDER has a `manifest.json` that gives each set's files, columns, warm-up and unit. The static
sets also run scikit-learn and CatBoost, from the `peers` extra. Everything takes about 90 minutes.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

import httpx
import numpy as np
import polars as pl

from benchmarks.accuracy import simulated_tables, table_baselines
from benchmarks.accuracy.baselines import arx_errors, sklearn_errors
from benchmarks.harness import machine, print_table, running_service, train, upload

DYNAMIC = ["silverbox", "bouc_wen", "cascaded_tanks", "emps", "ced", "wiener_hammerstein"]
DYNAMIC += ["heat_exchanger", "hair_dryer", "cstr", "robot_arm", "steam_generator"]
PLANTS = ["actuator", "evaporator", "dryer", "cd_arm", "sulphur", "test_cell", "battery"]
PLANTS += ["steering_mirror", "f16", "river"]
STATIC = ["yacht", "energy", "concrete", "kin8nm", "power_plant", "naval"]
TABLES = ["wine", "casp", "gas_turbine", *simulated_tables.KINDS]
CLASSES = ["breast_cancer", "two_spirals"]
SECONDS = dict.fromkeys([*STATIC, *simulated_tables.KINDS], 10) | {"wiener_hammerstein": 600}

Rows = Iterator[list[object]]


@dataclass
class Bench:
    client: httpx.Client
    options: argparse.Namespace
    sets: dict[str, Any]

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

    def dynamic(self, name: str) -> Rows:
        about, (results, seconds) = self.sets[name], self.tested(name)
        linear = arx_errors(about, lambda file: self.read(name, file))
        for (file, target), metrics in results.items():
            errors = [each["rmse"] or np.inf for each in metrics]
            figures = (median(errors), max(errors), linear[file, target])
            shown = [f"{figure * about['scale_to_unit']:.3g}" for figure in figures]
            yield [name, Path(file).stem, target, *shown, seconds]

    def plant(self, name: str) -> Rows:
        """Errors are over each target's standard deviation in the test files."""
        about, truths, replies = self.sets[name], [], []
        job = self.auto(name, [self.read(name, file) for file in about["train"]], 0)
        for file in about["test"]:
            past, rest = (
                self.read(name, file)[: about["warmup"]],
                self.read(name, file)[about["warmup"] :],
            )
            inputs, targets = (past.select(about[side]).rows() for side in ("inputs", "targets"))
            history = {"inputs": inputs, "outputs": targets}
            body = {"inputs": rest.select(about["inputs"]).rows(), "history": history}
            reply = self.ask(job, "predict", body | {"interval": 0.9})
            replies.append([reply[key] for key in ("outputs", "lower", "upper")])
            truths.append(rest.select(about["targets"]).to_numpy())
        truth, (outputs, lower, upper) = np.concatenate(truths), np.concatenate(replies, axis=1)
        error = np.mean(np.sqrt(np.mean((outputs - truth) ** 2, axis=0)) / truth.std(axis=0))
        miss = np.abs(truth - truth.clip(lower, upper))
        interval_score = np.mean((upper - lower + 20 * miss) / truth.std(axis=0))
        figures = f"{error:.3f}", f"{np.mean(miss == 0):.0%}", f"{interval_score:.2f}"
        yield [name, *figures, f"{job['took']:.0f}"]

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
        "names", nargs="*", metavar="SET", default=DYNAMIC + PLANTS + STATIC + TABLES + CLASSES
    )
    parser.add_argument("--data", type=Path, default=os.environ.get("NETFIT_BENCHMARK_DATA"))
    parser.add_argument("--seeds", type=int, default=3)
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
            (PLANTS, bench.plant, ["Relative RMSE", "Covered at 0.9", "Interval score"]),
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


if __name__ == "__main__":
    main()

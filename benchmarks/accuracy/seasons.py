"""`auto`'s forecasts beside the seasonal naive and statsforecast's MSTL, from the `peers` extra.

    python -m benchmarks.accuracy.seasons [KIND …] [--data FOLDER] [--seeds 5] [--seconds 60]

A model is trained once. It then forecasts from each origin with all earlier rows as history, and
its RMSE is over all leads. The simulated series get 5 s, with and without their timestamps, and
their errors are over that of the best seasonal naive, or of the last value where there is no
season. With `--data`, grid_load trains on 8 weeks, and is forecast from each midnight of 4 more.
"""

import argparse
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import netfit
from benchmarks.accuracy.forecasters import last_season, mstl
from benchmarks.accuracy.series import KINDS, Kind, Series, simulated
from benchmarks.harness import machine, print_table

_ORIGINS = 13


def errors(series: Series, origins: Sequence[int], forecasts: np.ndarray) -> np.ndarray:
    rows = np.add.outer(origins, np.arange(series.kind.horizon))
    return forecasts - series.frame["y"].to_numpy()[rows]


def rmse(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def scored(model: netfit.Model, series: Series, origins: Sequence[int]) -> tuple[float, float]:
    """The RMSE, and the share of values inside the 90% intervals."""
    frame, horizon, parts = series.frame, series.kind.horizon, []
    for origin in origins:
        ahead = {"data": frame[origin : origin + horizon]} if model.inputs else {"steps": horizon}
        forecast = model.predict(**ahead, history=frame[:origin], interval=0.9)
        parts.append(forecast.select("y", "y_lower", "y_upper").to_numpy().T)
    middle, lower, upper = (errors(series, origins, x) for x in np.swapaxes(parts, 0, 1))
    return rmse(middle), float(np.mean((lower <= 0) & (upper >= 0)))


def auto(series: Series, seconds: float, seed: int) -> netfit.Model:
    return netfit.fit(
        series.frame[: series.known],
        "y",
        time_column="time" if "time" in series.frame else None,
        dynamic=True,
        horizon=series.kind.horizon,
        max_seconds=seconds,
        seed=seed,
    )


def baselines(series: Series, origins: Sequence[int], *, peers: bool) -> tuple[float, float]:
    """A year of days is 52 weeks, which keeps the weekdays in step."""
    y, horizon = series.frame["y"].to_numpy().astype(float), series.kind.horizon
    periods = [364 if period == 365.25 else round(period) for period in series.kind.periods]
    naive = min(
        rmse(errors(series, origins, last_season(y, origins, horizon, period)))
        for period in periods or [1]
    )
    if not (peers and periods):
        return naive, np.nan
    return naive, rmse(errors(series, origins, mstl(y, origins, horizon, periods)))


def spread_origins(series: Series) -> list[int]:
    last = len(series.frame) - series.kind.horizon
    return np.linspace(series.known, last, _ORIGINS).round().astype(int).tolist()


def family_rows(names: Sequence[str], seeds: int, *, peers: bool) -> Iterator[list[object]]:
    for name in names:
        ratios, covered = [], []
        for seed in range(seeds):
            timed = simulated(name, seed)
            origins, plain = spread_origins(timed), timed._replace(frame=timed.frame.drop("time"))
            naive, peer = baselines(timed, origins, peers=peers)
            scores = [scored(auto(each, 5, seed), each, origins) for each in (timed, plain)]
            ratios.append([*(error / naive for error, _ in scores), peer / naive])
            covered += [share for _, share in scores]
        means = np.exp(np.log(ratios).mean(axis=0))
        worst = np.array(ratios)[:, :2].max()
        yield [name, *(f"{x:.2f}" for x in (*means, worst)), f"{np.mean(covered):.0%}"]


def grid_load(data: Path) -> tuple[Series, range]:
    frame = pl.read_csv(data / "grid_load" / "all.csv", try_parse_dates=True).rename({"load": "y"})
    series = Series(frame, 8 * 336, Kind("30m", (48, 336), (0, 0), 48))
    return series, range(series.known, len(frame), 48)


def report(names: Sequence[str], options: argparse.Namespace, seconds: float) -> None:
    warnings.simplefilter("ignore")
    if options.data:
        series, origins = grid_load(options.data)
        models = (auto(series, seconds, seed) for seed in range(options.seeds))
        found, covered = zip(*(scored(model, series, origins) for model in models), strict=True)
        figures = (median(found), max(found), *baselines(series, origins, peers=options.peers))
        row = ["grid_load, MW", *(f"{x:.0f}" for x in figures), f"{median(covered):.0%}"]
        print_table(["Set", "Median", "Worst", "Last week", "MSTL", "Covered at 0.9"], [row])
        print()
    header = ["Series", "With times", "Without", "MSTL", "Worst of auto", "Covered at 0.9"]
    print_table(header, family_rows(names, options.seeds, peers=options.peers))


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="KIND", default=list(KINDS))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60, help="for grid_load")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    print(f"{machine()}, {options.seeds} seeds\n")
    report(options.names, options, options.seconds)


if __name__ == "__main__":
    main()

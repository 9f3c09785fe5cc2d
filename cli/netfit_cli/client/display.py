"""Results as tables for people, or as JSON for programs."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from netfit.display import metrics_grid, result_grids
from netfit_cli.exits import printable

_UNLIMITED_WIDTH = 100_000


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_line(text: str) -> None:
    print(printable(text))


def print_result(document: object, summary: str, *, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        print_line(summary)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """No cell is ever cut short, since ids get copied. Text objects are not read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        table.add_column(Text(cell(title)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row))
    Console(width=_UNLIMITED_WIDTH, file=sys.stdout).print(table)


def cell(value: object) -> str:
    match value:
        case None | []:
            return "-"
        case float():
            return f"{value:.5g}"
        case list():
            return ", ".join(map(cell, value))
        case _:
            return printable(str(value)).replace("\n", " ")


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def print_results(job_or_model: dict[str, Any]) -> None:
    for title, grid in result_grids(job_or_model).items():
        print(f"\n{title}:")
        print_table(*grid)
    if job_or_model["metrics"]:
        _print_metric_details(job_or_model["metrics"])


def print_metrics(metrics: dict[str, Any]) -> None:
    print_table(*metrics_grid(metrics))
    _print_metric_details(metrics)


def _print_metric_details(metrics: dict[str, Any]) -> None:
    targets = metrics["targets"]
    for figures in targets.values():
        if matrix := figures.get("confusion_matrix"):
            labels = [cell(label) for label in figures["classes"]]
            print()
            print_table(
                ["True \\ predicted", *labels],
                ([label, *counts] for label, counts in zip(labels, matrix, strict=True)),
            )
    if shares := {
        name: own["importance"] for name, own in targets.items() if own.get("importance")
    }:
        print()
        print_table(
            ["Input's share in", *shares],
            (
                [name, *(own[name] for own in shares.values())]
                for name in next(iter(shares.values()))
            ),
        )
    if any("one_step_rmse" in figures for figures in targets.values()):
        horizon = metrics.get("horizon")
        run = f"forecasts {horizon} steps ahead" if horizon else "a free run"
        print(f"RMSE to R² are of {run}, after {metrics['warmup']} rows of history.")
    if metrics.get("diverged"):
        print_line(metrics["diverged"])


def print_columns(dataset: dict[str, Any]) -> None:
    fields = ("name", "type", "missing", "min", "max", "mean")
    print_table(
        ["Column", "Type", "Missing", "Min", "Max", "Mean"],
        ([_column_field(column, field) for field in fields] for column in dataset["columns"]),
    )


def _column_field(column: dict[str, Any], field: str) -> object:
    value = column.get(field)
    if column["type"] == "time" and isinstance(value, float):
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S}"
    return value

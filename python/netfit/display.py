"""How a model shows itself, as text and in a notebook. Every name in it is the user's text."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from netfit.documents import Document

METRIC_TITLES = {
    "rows": "Rows",
    "rmse": "RMSE",
    "mae": "MAE",
    "max_error": "Max error",
    "r2": "R²",
    "one_step_rmse": "One-step RMSE",
    "repeat_last_rmse": "Repeat-last RMSE",
    "seasonal_naive_rmse": "Last-season RMSE",
    "accuracy": "Accuracy",
    "cross_entropy": "Cross-entropy",
}
LEADERBOARD_TITLES = {
    "candidate": "Candidate",
    "weights": "Weights",
    "held_out": "Held-out error",
    "status": "Status",
}
_MOST_ROWS = 12

Grid = tuple[list[str], list[list[Any]]]
"""A table's header and its rows."""


def some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_ROWS:,} more" if len(names) > _MOST_ROWS else ""
    return ", ".join(names[:_MOST_ROWS]) + rest


def metrics_grid(metrics: Document) -> Grid:
    targets = metrics["targets"]
    shown = [name for name in METRIC_TITLES if any(name in row for row in targets.values())]
    header = ["Target", *(METRIC_TITLES[name] for name in shown)]
    return header, [[target, *map(figures.get, shown)] for target, figures in targets.items()]


def result_grids(model: Document) -> dict[str, Grid]:
    """What a job or a model has to show, by title, with the error to expect first."""
    metrics, grids = model["metrics"] or {}, {}
    if any(figures["rows"] for figures in metrics.get("held_out", {}).values()):
        grids["Errors to expect, from held-out rows"] = metrics_grid(
            {"targets": metrics["held_out"]}
        )
    if parameters := model.get("parameters"):
        rows = [[name, each["value"], each["stderr"]] for name, each in parameters.items()]
        grids["Parameters"] = ["Parameter", "Value", "Standard error"], rows
    gains = [
        [target, name, gain["value"], gain["stderr"]]
        for target, by_input in (model["steady_gain"] or {}).items()
        for name, gain in (by_input or {}).items()
    ]
    if gains:
        grids["Steady gains"] = ["Target", "Input", "Gain", "Standard error"], gains
    if metrics:
        grids["Errors on the training data"] = metrics_grid(metrics)
    return grids


def leaderboard_grid(leaderboard: Sequence[Document]) -> Grid:
    rows = [[*map(row.get, LEADERBOARD_TITLES)] for row in leaderboard]
    return list(LEADERBOARD_TITLES.values()), rows


def left_out_line(part: Document) -> str:
    column = part["column"] and f"column {part['column']}"
    rows = part["rows"] and f"{part['rows']:,} rows"
    return f"Left out {', for '.join(filter(None, (rows, column)))}: {part['reason']}"


def as_text(model: Document) -> str:
    text = f"<netfit.Model {_title(model)}; {_structure(model)}>"
    return text if text.isprintable() else ascii(text)[1:-1]


def as_html(model: Document) -> str:
    parts = [f"<p><strong>{escape(_title(model))}</strong><br>{escape(_structure(model))}</p>"]
    for title, grid in result_grids(model).items():
        parts += [f"<p>{title}:</p>", _table(grid)]
    left_out = map(left_out_line, model.get("left_out", ()))
    if notes := list(filter(None, [model["choice"], *model["notes"], *left_out])):
        parts.append(f"<ul>{_elements('li', notes[:_MOST_ROWS])}</ul>")
    if leaderboard := model.get("leaderboard"):
        table = _table(leaderboard_grid(leaderboard))
        parts.append(f"<details><summary>Candidates</summary>{table}</details>")
    # These classes keep Jupyter from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _title(model: Document) -> str:
    inputs, targets = ([column["name"] for column in model[s]] for s in ("inputs", "targets"))
    name = f"{model['name']}:{model['version']}" if model["version"] else model["name"]
    mapping = f"{some(targets)} from {some(inputs) or 'its own past'}"
    return f"{name}, {mapping}" if name else mapping


def _structure(model: Document) -> str:
    members = model["members"]
    kinds = dict.fromkeys(m["network"]["type"] if m["network"] else "network" for m in members)
    facts = ["dynamic" if model["dynamic"] else "static", " and ".join(kinds)]
    if len(members) > 1:
        facts.append(f"{model['combine']} of {len(members)}")
    facts.append(f"{model['weights']:,} weights")
    if model["stop_reason"]:
        facts.append(f"stopped by {model['stop_reason']}")
    return ", ".join(facts)


def _table(grid: Grid) -> str:
    header, rows = grid
    lines = [_elements("th", header), *(_elements("td", row) for row in rows[:_MOST_ROWS])]
    if len(rows) > _MOST_ROWS:
        lines.append(_elements("td", [f"and {len(rows) - _MOST_ROWS:,} more"]))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _elements(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(_cell(value))}</{tag}>" for value in values)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else str(value)

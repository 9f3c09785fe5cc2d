"""The commands that act on a model: optimize, control and linearize."""

import csv
import json
import sys
from itertools import chain
from math import isfinite, nan
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from netfit.documents import Document, given
from netfit.files import open_file, write_file
from netfit_cli.client import display
from netfit_cli.client.connection import client
from netfit_cli.client.options import AsJson, Missing, ModelRef, Read, Sheet, assignments, reading
from netfit_cli.client.wording import in_command_line_terms
from netfit_cli.exits import Exit, fail, printable, say
from netfit_engine.base.text import inert


def _by_column(form: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=f"COLUMN={form}", help=help)


Words = list[str] | None
Setpoints = Annotated[Words, _by_column("VALUE", "Where a target should be.", "--setpoint")]
Fixed = Annotated[Words, _by_column("VALUE", "An input that cannot be chosen.")]
Bounds = Annotated[Words, _by_column("LOW:HIGH", "For an input; by default its training range.")]
Limits = Annotated[Words, _by_column("LOW:HIGH", "For a target. Either end may be left out.")]
Interval = Annotated[float | None, Option(metavar="SHARE", help="For lower and upper bounds.")]
Start = Annotated[str | None, Option(metavar="TIME", help="For a model that reads the calendar.")]


def optimize(
    model: ModelRef,
    maximize: Annotated[str | None, Option(metavar="TARGET", help="Make it greatest.")] = None,
    minimize: Annotated[str | None, Option(metavar="TARGET", help="Make it least.")] = None,
    setpoints: Setpoints = None,
    fixed: Fixed = None,
    bounds: Bounds = None,
    limits: Limits = None,
    extrapolate: Annotated[
        bool, Option("--extrapolate", help="Look beyond where the data supports the model.")
    ] = False,
    interval: Interval = None,
    start: Start = None,
    as_json: AsJson = False,
) -> None:
    """Find the best inputs of a static model, or of a dynamic one at rest.

    For a column of categories, --bounds lists those to choose from, joined by commas.
    """
    columns = _Columns(client().get("model", model))
    request = given(
        maximize=maximize,
        minimize=minimize,
        setpoints=columns.values("--setpoint", setpoints),
        fixed=columns.values("--fixed", fixed),
        bounds=columns.ranges("--bounds", bounds),
        limits=columns.ranges("--limits", limits),
        within_data=not extrapolate,
        interval=interval,
        start=start,
    )
    best = _ask(columns.model_id, "optimize", request, as_json)
    if as_json:
        return
    display.print_table(["Input", "Value"], best["inputs"].items())
    print()
    fields = [field for field in ("outputs", "lower", "upper") if field in best]
    display.print_table(
        ["Target", "Value", "Lower", "Upper"][: 1 + len(fields)],
        ([name, *(best[field][name] for field in fields)] for name in best["outputs"]),
    )


def control(
    model: ModelRef,
    file: Annotated[
        Path | None, Argument(help="The measured past or, with --state, the rows since.")
    ] = None,
    setpoints: Setpoints = None,
    horizon: Annotated[int | None, Option(metavar="STEPS", help="The steps to plan.")] = None,
    fixed: Fixed = None,
    bounds: Bounds = None,
    limits: Limits = None,
    max_change: Annotated[Words, _by_column("SIZE", "An input's largest move in a step.")] = None,
    weights: Annotated[Words, _by_column("WEIGHT", "Of a target's error.", "--weight")] = None,
    move_penalty: Annotated[Words, _by_column("WEIGHT", "Of an input's moves.")] = None,
    state: Annotated[
        Path | None,
        Option(dir_okay=False, help="Start from this file if it exists, and keep the state in it."),
    ] = None,
    interval: Interval = None,
    start: Start = None,
    missing: Missing = None,
    sheet: Sheet = None,
    read: Read = None,
    as_json: AsJson = False,
) -> None:
    """Plan a dynamic model's next inputs, and print them as CSV. Apply the first row.

    --setpoint and --fixed also take a value for each step, joined by commas.
    """
    from netfit.rows import records

    remote = client().model(model)
    columns = _Columns(remote.details)
    past = records(file, remote, reading(missing, sheet, read)) if file else None
    request = given(
        setpoints=columns.values("--setpoint", setpoints),
        history=None if past is None else {"inputs": past, "outputs": past},
        state=_saved_state(state) if state and state.exists() else None,
        horizon=horizon,
        fixed=columns.values("--fixed", fixed),
        bounds=columns.ranges("--bounds", bounds),
        limits=columns.ranges("--limits", limits),
        max_change=columns.values("--max-change", max_change),
        weights=columns.values("--weight", weights),
        move_penalty=columns.values("--move-penalty", move_penalty),
        interval=interval,
        start=start,
    )
    plan = _ask(columns.model_id, "control", request, as_json)
    if state:
        write_file(state, json.dumps(plan["state_before"]).encode())
    if not as_json:
        _print_plan(plan, remote.inputs, remote.targets)


def linearize(
    model: ModelRef,
    at: Annotated[
        Words, _by_column("VALUE", "An input to hold; by default its usual value.")
    ] = None,
    start: Start = None,
    as_json: AsJson = False,
) -> None:
    """Print a model's gains and poles at a rest point.

    --json has the matrices and the frequency response too.
    """
    columns = _Columns(client().get("model", model))
    request = given(at=columns.values("--at", at), start=start)
    linear = _ask(columns.model_id, "linearize", request, as_json)
    if as_json:
        return
    display.print_table(
        ["At rest", "Value"], [*linear["inputs"].items(), *linear["outputs"].items()]
    )
    gains = [
        [target, name, gain["value"]]
        for target, by_input in linear["steady_gain"].items()
        for name, gain in (by_input or {}).items()
    ]
    poles = [[*pole, abs(complex(*pole))] for pole in linear["poles"] if any(pole)]
    for header, rows in (
        (["Target", "Input", "Gain"], gains),
        (["Pole, real", "Imaginary", "Size"], poles),
    ):
        if rows:
            print()
            display.print_table(header, rows)


class _Columns:
    """Reads COLUMN=… options. What is given for a column of categories stays text."""

    def __init__(self, model: Document) -> None:
        self.model_id = model["id"]
        self._categories = {
            x["name"]: x["categories"] for x in model["inputs"] if "categories" in x
        }

    def values(self, option: str, words: Words) -> Document | None:
        found: Document = {}
        for name, text in assignments(option, words):
            values = self._list(option, name, text)
            found[name] = values if len(values) > 1 else values[0]
        return found or None

    def ranges(self, option: str, words: Words) -> Document | None:
        found: Document = {}
        for name, text in assignments(option, words):
            if name in self._categories:
                found[name] = self._list(option, name, text)
            elif text.count(":") == 1:
                found[name] = [_number(option, end) if end else None for end in text.split(":")]
            else:
                fail(f"{option} takes COLUMN=LOW:HIGH, not {text!r}.", Exit.BAD_INPUT)
        return found or None

    def _list(self, option: str, name: str, text: str) -> list[Any]:
        if name not in self._categories:
            return [_number(option, word) for word in text.split(",")]
        return [text] if text in self._categories[name] else text.split(",")


def _number(option: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = nan
    if not isfinite(number):
        fail(f"{option} needs a number, not {text!r}.", Exit.BAD_INPUT)
    return number


def _ask(model_id: str, operation: str, request: Document, as_json: bool) -> Document:
    reply = client().connection.document(client().post(model_id, operation, json=request))
    if as_json:
        display.print_json(reply)
    for notice in () if as_json else reply.get("notices", ()):
        say(in_command_line_terms(notice))
    return reply


def _saved_state(path: Path) -> Any:
    with open_file(path) as file:
        try:
            return json.load(file)
        except ValueError:
            fail(f"{path} holds no state. Name another file, or delete it.", Exit.BAD_INPUT)


def _print_plan(plan: Document, inputs: list[str], targets: list[str]) -> None:
    fields = {"inputs": inputs, "outputs": targets}
    fields |= {end: [f"{x}_{end}" for x in targets] for end in ("lower", "upper") if end in plan}
    rows = [chain(*parts) for parts in zip(*(plan[field] for field in fields), strict=True)]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for row in (chain(*fields.values()), *rows):
        writer.writerow(inert(printable(x)) if isinstance(x, str) else x for x in row)

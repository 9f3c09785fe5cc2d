"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from netfit.documents import given
from netfit_cli.exits import Exit, fail

ModelRef = Annotated[
    str, Argument(metavar="MODEL", help="A model's id, NAME, NAME:VERSION or NAME@ALIAS.")
]
AsJson = Annotated[bool, Option("--json", help="Print the service's reply as JSON.")]
Name = Annotated[str | None, Option(help="Store the model as the next version of this name.")]
Output = Annotated[
    Path | None, Option("--output", "-o", dir_okay=False, help="Write to this file.")
]
Warmup = Annotated[
    int | None,
    Option(
        min=0,
        metavar="ROWS",
        help="Take the file's first rows as the measured past.",
        show_default="the model's minimum",
    ),
]
Horizon = Annotated[
    int | None, Option(min=1, metavar="STEPS", help="Judge this far ahead, not in free run.")
]
TimeColumn = Annotated[str | None, Option(metavar="COLUMN", help="Holds each row's time.")]
MaxHold = Annotated[
    int | None,
    Option(min=0, metavar="STEPS", help="How long an input keeps its last reading."),
]
SequenceColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="Changes where a new sequence starts.")
]
Missing = Annotated[
    list[str] | None, Option(metavar="MARKER", help="Marks a missing value, such as -200.")
]
Sheet = Annotated[str | None, Option(help="A workbook's sheet, by name or number.")]
Read = Annotated[
    list[str] | None,
    Option(metavar="OPTION=VALUE", help="Any other reading option, such as decimal=comma."),
]

Query = dict[str, Any]


def reading(missing: list[str] | None, sheet: str | None, further: list[str] | None) -> Query:
    query = given(missing=missing, sheet=sheet and [sheet])
    for name, value in assignments("--read", further):
        query.setdefault(name, []).append(value)
    return query


def assignments(option: str, words: list[str] | None) -> list[tuple[str, str]]:
    parts = [word.partition("=") for word in words or ()]
    for name, sign, _ in parts:
        if not (name and sign):
            fail(f"{option} takes NAME=VALUE, not {name!r}.", Exit.BAD_INPUT)
    return [(name, value) for name, _, value in parts]

"""The parts of a job request that take more than copying an option."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from netfit.documents import given
from netfit_cli.client.options import assignments
from netfit_cli.exits import Exit, fail

MAX_RANGE = 1_000_000


def column_names(words: list[str] | None, known: Collection[str]) -> list[str] | None:
    """Commas separate names, except in a word that is itself a column's name."""
    if words is None:
        return None
    names = ([word] if word in known else map(str.strip, word.split(",")) for word in words)
    return [name for group in names for name in group if name]


def integers(option: str, text: str | None) -> list[int] | None:
    """`1-3,24` is [1, 2, 3, 24], and an empty text is []."""
    if text is None:
        return None
    numbers: list[int] = []
    for part in filter(None, re.split(r"[,\s]+", text.strip("[] "))):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= MAX_RANGE:
            fail(
                f"{option} takes whole numbers, such as 1,2,3 or 1-3, not {part!r}.", Exit.BAD_INPUT
            )
        numbers += span
    return numbers


def equations_in(path: Path) -> dict[str, Any]:
    try:
        equations = json.loads(path.read_bytes())
        json.dumps(equations, allow_nan=False)
    except (OSError, ValueError, RecursionError) as error:
        fail(f"{path} cannot be read as JSON: {error}", Exit.BAD_INPUT)
    if not isinstance(equations, dict):
        fail(f"{path} must hold an object, with `parameters` and `outputs`.", Exit.BAD_INPUT)
    return {"type": "equations", **equations}


def network(
    kind: str | None, dynamic: bool | None, equations: dict[str, Any] | None = None, **sizes: Any
) -> dict[str, Any]:
    """The network that the options imply. With none of them it is left to the service."""
    sizes = given(**sizes)
    if equations:
        if kind or dynamic is not None:
            fail(
                "--equations gives the whole network. Remove the option for its type.",
                Exit.BAD_INPUT,
            )
        return equations | sizes
    if kind is None:
        if "states" in sizes:
            kind = "state_space"
        elif sizes.keys() - {"hidden"} or (sizes and dynamic):
            kind = "narx"
        elif sizes:
            kind = "mlp"
        elif dynamic is None:
            return {}
    if kind in (None, "auto"):
        return given(type="auto", dynamic=dynamic, **sizes)
    if dynamic == (kind == "mlp"):
        flag = "--dynamic" if dynamic else "--static"
        fail(f"{flag} does not go with a network of type {kind}. Remove one.", Exit.BAD_INPUT)
    return {"type": kind, **sizes}


def json_or_text(text: str) -> Any:
    try:
        json.dumps(value := json.loads(text), allow_nan=False)
    except ValueError:
        return text
    return value


def apply_settings(request: dict[str, Any], words: list[str] | None) -> None:
    """Each word is PATH=VALUE, where the value is JSON or else plain text."""
    for path, text in assignments("--set", words):
        first, _, rest = path.partition(".")
        value = json_or_text(text)
        if not rest:
            request[first] = value
        elif isinstance(section := request.setdefault(first, {}), dict):
            section[rest] = value  # the keys of `search` are paths themselves
        else:
            fail(f"--set {path}: {first} has no fields.", Exit.BAD_INPUT)
